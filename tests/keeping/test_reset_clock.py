"""Pruning after a recorder's clock was reset."""

import os
import time

import pytest

import vad
from tests.support.archive import footage
from vad.cli.main import main


def prune(store, *options):
    with pytest.raises(SystemExit):
        main(["prune", str(store), "--older-than=30d", "--everything", "--yes", *options])


def test_footage_that_arrived_within_the_age_is_spared_and_named(site, monkeypatch, capsys):
    site.write("gate/20200101_100000.mp4")
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda now=time.time: now() - 40 * 86_400)
        site.scan()
    reset = site.write("gate/20000101_000500.mp4", footage(seed=1))
    os.utime(reset, (0, 946_685_116))
    site.scan()
    prune(site.store)
    assert list(site.events().path) == ["gate/20000101_000500.mp4"]
    assert "gate/20000101_000500.mp4: ends 2000-01-01" in capsys.readouterr().out
    prune(site.store, "--trust-clocks")
    assert site.events().empty


def test_a_versioned_bucket_is_said_to_free_nothing(site, s3, new_bucket, capsys):
    site.write("gate/20200101_100000.mp4")
    site.store = f"s3://{(bucket := new_bucket())}/store"
    site.scan()
    assert not vad.prune(site.store, older_than="0").keeps_deleted
    s3.put_bucket_versioning(Bucket=bucket, VersioningConfiguration={"Status": "Enabled"})
    prune(site.store, "--trust-clocks")
    assert "versioned, so nothing is really freed" in capsys.readouterr().out
