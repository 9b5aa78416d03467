"""What is hidden although nobody asked for redaction. All secrets here are made up."""

import random

import pytest

from leaklab.model.masking import masked, masked_command

SECRETS = [
    "https://store.invalid/data?X-Amz-Signature=FAKE&X-Amz-Date=FAKE",
    "Max retries exceeded with url: /v1/run?session=FAKE",
    "postgres://ada:FAKE@db.invalid/jobs",
    "https://hooks.slack.com/services/FAKE/FAKE",
    'cache["sk-live-FAKEFAKE"]',
    "ghp_" + "FAKE" * 5,
    "hf_" + "FAKE" * 5,
    "AKIA" + "FAKE" * 4,
    "eyJFAKEFAKEFAKE.FAKE.FAKE",
    "Authorization: Bearer FAKE1234",
    "X-Api-Key: FAKE1234",
    'API_KEY = "FAKE"',
    'OPENAI_KEY = (\n    "FAKE"\n)',
    "password: str = 'FAKE \\' FAKE'",
    'login(user="ada", accessToken="FAKE")',
    '{"client_secret": "FAKE"}',
    'os.environ["HF_TOKEN"] = "FAKE"',
    'os.getenv("DB_PASSWORD", "FAKE")',
    'parser.add_argument("--token", type=str, default="FAKE")',
    'os.system("fetch --password FAKE")',
    "Server=db;Password=FAKE1;",
    "-----BEGIN PRIVATE KEY-----\nFAKEFAKEFAKE\nFAKEFAKEFAKE\n-----END PRIVATE KEY-----",
]
ORDINARY = [
    "tokens = tokenizer(text)",
    "sorted(rows, key=lambda row: row.size)",
    "train.py --max-tokens 512 --tokenizer bpe --author ada",
    'pad_token = "<pad>"',
    'key = "loss"',
    "login(token=token, password=read())",
    'token = os.environ["HF_TOKEN"]',
    "for token in tokens: counts[token] += 1",
    "def login(password: str, token: Token): pass",
    "https://docs.invalid/guide/memory",
    "task-specific-fine-tuning sk-learn-pipeline hf_hub_download",
    "Basic usage, and the bearer of news",
]


@pytest.mark.parametrize("is_code", [False, True])
@pytest.mark.parametrize("text", SECRETS)
def test_a_credential_is_masked_and_the_lines_stay(text, is_code):
    clean = masked(text, is_code=is_code)
    assert "FAKE" not in clean and clean.count("\n") == text.count("\n")
    assert masked(clean, is_code=is_code) == clean


@pytest.mark.parametrize("text", ORDINARY)
def test_ordinary_code_stays(text):
    assert masked(text, is_code=True) == text


def test_a_command_loses_only_its_secrets():
    command = [
        "t.py",
        "--max-tokens",
        "512",
        "--api-key",
        "a b",
        "--db.password=x y",
        "--no-auth",
        "data",
        "--token",
        "-x",
    ]
    assert masked_command(command) == [*command[:4], "…", "--db.password=…", *command[6:-1], "…"]


def test_masking_never_moves_a_line():
    chance = random.Random(2)
    parts = [*(part for text in SECRETS for part in text.split(" ")), "\n", '"', "\\", "(", "=", " "]
    for _ in range(2000):
        text = "".join(chance.choices(parts, k=8))
        assert masked(text, ["KE\nFA"], is_code=True).count("\n") == text.count("\n")
