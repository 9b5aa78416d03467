from tests.support.report_runs import *  # noqa: F403
