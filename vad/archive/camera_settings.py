"""Works out each camera's settings from the entries of a cameras file."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from zoneinfo import ZoneInfo

from vad.archive.camera_names import UnknownCamera, base_name, matching_cameras
from vad.archive.zones import Zone

FIRST_FILE = ""  # The key in `CameraSettings.start` of a start that names no file.

# Maps a camera's earlier name to its present one, after a scan of a parent folder lengthened it.
FormerNames = Mapping[str | None, str]


@dataclass(frozen=True)
class CameraSettings:
    """One entry of a cameras file, or several combined. None means that a key is not given."""

    name: str | None = None
    timezone: ZoneInfo | None = None
    clock_correction: timedelta | None = None
    start: dict[str, datetime] | None = None  # By file name, or under FIRST_FILE.
    zones: tuple[Zone, ...] | None = None


Entries = dict[int, CameraSettings]  # By number, in the order in which they apply.


class SettingsResolver:
    """Matches entries to the cameras that were found in the paths, and follows their names.

    `gate` and `usb/gate` may be two mounts of one camera. An entry that names one after the other
    is an alias: the camera takes the other's final name, and the settings that it does not set
    itself. Any other `name` is taken as it stands, so that channels can be renumbered or swapped.
    """

    def __init__(
        self,
        entries: Mapping[str, CameraSettings],
        drawn: Mapping[str, CameraSettings],
        found: Collection[str],
        former: FormerNames,
    ) -> None:
        self._former = former
        self.matched: dict[str, Entries] = {camera: {} for camera in found}
        self._by_key: dict[str, Entries] = {}
        self._unmatched: dict[str, ValueError] = {}
        # Wildcards go first, so that a camera's own entry overrides them.
        ordered = sorted(entries.items(), key=lambda item: "*" not in item[0])
        for number, (key, entry) in enumerate(ordered):
            self._by_key[key] = {number: entry}
            try:
                for camera in matching_cameras(self._present_name(key), self.matched):
                    self.matched[camera][number] = entry
            except ValueError as error:
                self._unmatched[key] = error
        # The review page gives a camera's whole name, so its keys match exactly or not at all.
        for number, (key, entry) in enumerate(drawn.items(), len(ordered)):
            if (camera := self._present_name(key)) in self.matched:
                self.matched[camera][number] = entry

    def final_name(self, camera: str) -> str:
        """Return the name at the end of a camera's chain of aliases."""
        last = self._alias_chain(camera)[-1]
        return self._given_name(last) or last

    def settings(self) -> dict[str, CameraSettings]:
        """Return the settings of each camera that was found."""
        originals, settings = self._originals(), {}
        for camera in self.matched:
            chain = self._alias_chain(camera)
            if (original := originals.get(chain[-1], chain[-1])) not in chain:
                chain.append(original)
            entries: Entries = {}
            for link in reversed(chain):
                entries = _inherit(self._own_entries(link), entries)
            settings[camera] = replace(_combine(entries.values()), name=self.final_name(camera))
        return settings

    def warnings(self) -> list[str]:
        """Return a message for each entry that has no effect and may be a mistake."""
        in_use = {link for camera in self.matched for link in self._alias_chain(camera)}
        return [
            str(error)
            for key, error in self._unmatched.items()
            if key not in in_use
            and not (isinstance(error, UnknownCamera) and self._is_for_another_mount(key))
        ]

    def _is_for_another_mount(self, key: str) -> bool:
        """Whether an entry says if a folder that is not scanned yet holds a known camera."""
        namesakes = [camera for camera in self.matched if base_name(camera) == base_name(key)]
        if _combine(self._by_key[key].values()) == CameraSettings():
            return bool(namesakes)
        return self.final_name(key) in map(self.final_name, namesakes)

    def _present_name(self, name: str) -> str:
        return name if name in self.matched else self._former.get(name, name)

    def _own_entries(self, camera: str) -> Entries:
        """Return the entries of a camera that was found, or else the entry with that key."""
        return self.matched[camera] if camera in self.matched else self._by_key[camera]

    def _given_name(self, camera: str) -> str | None:
        return _combine(self._own_entries(camera).values()).name

    def _alias_chain(self, camera: str) -> list[str]:
        """Return the camera, the one that it is an alias of, the one that that is, and so on."""
        chain = [camera]
        while name := self._given_name(chain[-1]):
            target = self._present_name(name)
            is_known = target in self.matched or target in self._by_key
            if target == chain[-1] or not is_known or base_name(target) != base_name(camera):
                break
            if target in chain:  # The mounts swap their names.
                return [camera]
            chain.append(target)
        return chain

    def _originals(self) -> dict[str, str]:
        """Map each camera that is no alias to the mount of it whose entry comes first.

        `gate` and `usb/gate` are mounts of one camera if they are both given the same new name.
        """
        mounts = defaultdict(list)
        for camera in self.matched:
            if len(self._alias_chain(camera)) == 1:
                mounts[self.final_name(camera), base_name(camera)].append(camera)
        return {
            camera: min(cameras, key=lambda other: max(self.matched[other], default=0))
            for cameras in mounts.values()
            for camera in cameras
        }


def _inherit(own: Entries, inherited: Entries) -> Entries:
    """Return a camera's entries with another camera's, ordered so that its own override them."""
    shared = {number: entry for number, entry in own.items() if number in inherited}
    # A start dates particular files, so it is not inherited.
    added = {n: replace(entry, start=None) for n, entry in inherited.items() if n not in own}
    return shared | added | own


def _combine(entries: Iterable[CameraSettings]) -> CameraSettings:
    """Merge entries. A later one overrides an earlier one, except that their zones add up."""
    settings = CameraSettings()
    for entry in entries:
        given = {name: value for name, value in vars(entry).items() if value is not None}
        zones = (*(settings.zones or ()), *(entry.zones or ()))
        given["zones"] = tuple({zone.name: zone for zone in zones}.values()) or None
        settings = replace(settings, **given)
    return settings
