"""`vad train` as an entry point for `ray job submit`. It takes the same options."""

from vad.cli.main import run_as_job

if __name__ == "__main__":
    run_as_job("train")
