"""The diagnoses of the corpus, each made once for all tests that only read it."""

import functools

import leaklab
from leaklab.api.diagnosable import current_diagnosis
from tests.support.recordings import CORPUS, stored

NAMES = sorted(recording.stem for recording in CORPUS.glob("*.leaklab"))


@functools.cache
def diagnosis_of(name):
    return current_diagnosis(leaklab.load(stored(name)))
