"""The default recipe on each set, with no training. accuracy.py runs these.

Every video is copied to a meaningless name, in a shuffled order. Each larger set has a
part that the settings were chosen on and a part that was held out.
"""

import random
import shutil
from collections.abc import Callable
from pathlib import Path

import night
import numpy as np
import pandas as pd
from scipy.stats import binomtest, chi2
from sklearn.metrics import roc_auc_score

import vad
from vad.synthetic.night import CAMERAS, EVENTS

KNOWN_TIMES = {
    "RoadAccidents002_x264": (8.0, 10.0),
    "Assault018_x264": (1.0, 3.6),
    "Fighting023_x264": (11.5, 22.5),
    "Vandalism005_x264": (21.8, 28.7),
}
PED2_FPS = 10
UNSEEN_SEED, NIGHT_S = 101, 3600  # The settings were chosen on seeds below it.
RESAMPLES = 2000


def scan_disguised(folder: Path, work: Path, camera_of: Callable[[Path], str]) -> pd.DataFrame:
    """A row for each video, with its true name, its timeline's scores and its events."""
    videos = sorted(p for p in folder.glob("*/*") if p.is_file())
    random.Random(0).shuffle(videos)
    cameras, copies = list(dict.fromkeys(map(camera_of, videos))), []
    for number, video in enumerate(videos):
        copies.append(f"{_letters(cameras.index(camera_of(video)))}/part{number}{video.suffix}")
        if not (copy := work / "archive" / copies[-1]).exists():
            copy.parent.mkdir(parents=True, exist_ok=True)
            shutil.copyfile(video, copy)
    vad.scan(work / "archive", work / "store", rescore=True)
    sql = """SELECT path, video_id, camera, duration_s, max(score) AS peak,
                    list(score ORDER BY start_s) AS scores
             FROM timelines JOIN (FROM videos SELECT video_id, path, duration_s) USING (video_id)
             GROUP BY ALL"""
    rows = vad.query(work / "store", sql).set_index("path").loc[copies]
    assert rows.camera.nunique() == len(cameras)
    events = vad.events(work / "store")
    return rows.assign(
        name=[video.relative_to(folder).as_posix() for video in videos],
        events=[events[events.video_id == video_id] for video_id in rows.video_id],
    )


def _letters(number: int) -> str:
    return "".join(chr(ord("a") + int(digit)) for digit in f"{number:04}")


def _parts(videos: pd.DataFrame, is_held_out: pd.Series) -> dict[str, pd.DataFrame]:
    return {"tuning": videos[~is_held_out], "held out": videos[is_held_out], "all": videos}


def _auc(videos: pd.DataFrame, truth: str, score: str, unit: str) -> str:
    """With a 95% interval, by resampling the units."""
    units = [
        (np.hstack(rows[truth].to_list()), np.hstack(rows[score].to_list()))
        for _, rows in videos.groupby(unit)
    ]
    rng, draws = np.random.default_rng(0), []
    for chosen in [range(len(units)), *rng.integers(len(units), size=(RESAMPLES, len(units)))]:
        truths, scores = (np.hstack([units[n][side] for n in chosen]) for side in (0, 1))
        if 0 < truths.mean() < 1:
            draws.append(roc_auc_score(truths, scores))
    low, high = np.quantile(draws[1:], [0.025, 0.975])
    return f"{draws[0]:.3f} [{low:.2f}, {high:.2f}]"


def _share(hits: pd.Series) -> str:
    low, high = binomtest(int(hits.sum()), len(hits)).proportion_ci()
    return f"{hits.sum()} of {len(hits)} [{low:.0%}, {high:.0%}]"


def _per_hour(count: int, seconds: float) -> str:
    """With Poisson's 95% interval."""
    low, high = np.nan_to_num(chi2.ppf([0.025, 0.975], [2 * count, 2 * count + 2]) / 2)
    rate, low, high = np.array([count, low, high]) * 3600 / seconds
    return f"{count} in {seconds / 60:.1f} min: {rate:.2f} a camera-hour [{low:.2f}, {high:.2f}]"


def _false_events(ordinary: pd.DataFrame) -> str:
    return _per_hour(int(ordinary.events.map(len).sum()), ordinary.duration_s.sum())


def _rank(videos: pd.DataFrame, is_held_out: pd.Series, unit: str) -> None:
    for part, rows in _parts(videos, is_held_out).items():
        flagged = rows.events.map(len) > 0
        print(
            f"  {part}: AUC {_auc(rows, 'is_incident', 'peak', unit)}; "
            f"events in {_share(flagged[rows.is_incident])} incidents "
            f"and {_share(flagged[~rows.is_incident])} ordinary videos"
        )
    ordinary, incidents = videos[~videos.is_incident], videos[videos.is_incident]
    print(f"  by length alone: AUC {roc_auc_score(videos.is_incident, videos.duration_s):.3f}")
    print(f"  false events: {_false_events(ordinary)}")
    for threshold in (0.3, 0.6, 0.7, 0.9):
        found, false = ((rows.peak >= threshold).sum() for rows in (incidents, ordinary))
        print(f"  at sensitivity {1 - threshold:.1f}: {found} incidents, {false} ordinary videos")
    tops = [
        (row.events.label.iloc[0], row.name) for row in incidents.itertuples() if len(row.events)
    ]
    named = [name.startswith(f"{label}/") for label, name in tops if label != "unusual"]
    print(
        f"  {incidents.events.map(len).sum()} events in those {len(tops)} incidents; the top one "
        f"resembles a class in {len(named)}, the right one in {sum(named)}"
    )


def each_its_own_camera(folder: Path, work: Path) -> pd.DataFrame:
    videos = scan_disguised(folder, work, str)
    return videos.assign(is_incident=~videos.name.str.startswith("Normal/"))


def mixed(folder: Path, work: Path) -> None:
    """Every other video of each kind is held out."""
    videos = each_its_own_camera(folder, work)
    _rank(videos, videos.groupby("is_incident").cumcount() % 2 == 1, "name")
    for video in videos.itertuples():
        if times := KNOWN_TIMES.get(Path(video.name).stem):
            spans = list(zip(video.events.start_s, video.events.end_s, strict=True))
            is_found = any(start < times[1] and times[0] < end for start, end in spans)
            print(f"  {video.name} at {times}: {'found' if is_found else 'MISSED'}; events {spans}")


def fights(folder: Path, work: Path) -> None:
    """Every other source is held out."""
    videos = each_its_own_camera(folder, work)
    videos["source"] = videos.name.map(pd.read_csv(folder / "labels.csv", index_col="video").group)
    _rank(videos, videos.source.isin(sorted(set(videos.source))[1::2]), "source")


def ped2(folder: Path, work: Path) -> None:
    """The clips with even numbers are held out."""
    videos = scan_disguised(folder, work, lambda _: "one camera")
    spans = pd.read_csv(folder / "labels.csv", index_col="video").loc[videos.name]
    times = [np.arange(round(length_s * PED2_FPS)) / PED2_FPS for length_s in videos.duration_s]
    videos["truth"] = [
        (span.start_s <= t) & (t < span.end_s)
        for t, span in zip(times, spans.itertuples(), strict=True)
    ]
    videos["frames"] = [
        np.array(s)[t.astype(int)] for t, s in zip(times, videos.scores, strict=True)
    ]
    for part, rows in _parts(videos, videos.name.str.contains(r"[02468]\.")).items():
        print(f"  {part}: frame AUC {_auc(rows, 'truth', 'frames', 'name')}")
    print(f"  false events: {_false_events(videos[~videos.truth.map(any)])}")


def crowd(folder: Path, work: Path) -> None:
    """Both scenes were seen while the settings were chosen."""
    videos = scan_disguised(folder, work, lambda video: video.parent.name)
    is_flight = videos.name.str.contains("flee")
    for scene, rows in videos.groupby(videos.name.str.partition("/")[0]):
        fleeing, walking = rows.peak[is_flight], rows.peak[~is_flight]
        print(
            f"  {scene}: {'every' if fleeing.min() > walking.max() else 'NOT every'} fleeing clip "
            f"outranks every walking one; fleeing {fleeing.min():.2f} to {fleeing.max():.2f}, "
            f"walking {walking.min():.2f} to {walking.max():.2f}"
        )
    print(f"  false events: {_false_events(videos[~is_flight])}")


def deck_fire(folder: Path, work: Path) -> None:
    """The names give only the order."""
    vad.scan(folder, work / "store", rescore=True)
    paths = vad.query(work / "store", "FROM videos").set_index("video_id").path
    for event in vad.events(work / "store").itertuples():
        first, last = event.spans[0], event.spans[-1]
        print(
            f"  {event.score:.2f}: from {paths[first['video_id']]} at {first['start_s']:.0f} s "
            f"to {paths[last['video_id']]} at {last['end_s']:.0f} s; {event.reason}"
        )


def generated_night(folder: Path, work: Path, seed: int = UNSEEN_SEED) -> None:
    work = work / f"seed-{seed}"
    cameras = night.render(night.backgrounds(folder / "Normal"), work / "archive", seed, NIGHT_S)
    vad.scan(work / "archive", work / "store", timezone="UTC", rescore=True)
    events = vad.events(work / "store")
    events["cause"] = night.causes(events, cameras)
    # A second event for one incident is a false one.
    is_planted = events.cause.isin(list(EVENTS)) & ~events.cause.duplicated()
    for event, is_true in zip(events.itertuples(), is_planted, strict=True):
        print(f"  {event.score:.2f} {'' if is_true else 'FALSE '}{event.cause}: {event.reason}")
    lead = "all" if is_planted.is_monotonic_decreasing else "NOT all"
    print(f"  found {is_planted.sum()} of {len(EVENTS)}, {lead} above every false event")
    print(f"  false events: {_per_hour(int((~is_planted).sum()), CAMERAS * NIGHT_S)}")
