"""A game's folder, with everything that we keep in it."""

import os
from contextlib import ExitStack, suppress
from functools import cached_property
from pathlib import Path
from typing import Self

lazy import filelock

from mineclawd_net.errors import UserError
from mineclawd_net.redaction import Redactor
from mineclawd_net.store import bridge_file, files
from mineclawd_net.store.asset_states import AssetStates
from mineclawd_net.store.assets import Assets
from mineclawd_net.store.audit import AuditLog
from mineclawd_net.store.bridge_file import BridgeFile
from mineclawd_net.store.dynamic import Dynamic
from mineclawd_net.store.players import Players
from mineclawd_net.store.scripts import Scripts
from mineclawd_net.store.server_properties import ServerProperties, read_server_properties
from mineclawd_net.store.sessions import Sessions
from mineclawd_net.store.settings_file import SettingsFile
from mineclawd_net.store.souls import Souls
from mineclawd_net.store.undo import Kind, Revertible, Undo
from mineclawd_net.store.usage import UsageLedger


class GameDirInUse(UserError):
    """Another server holds the gameDir."""


class GameDir:
    """Making one touches no file. A server enters it, which takes the lock and creates what is missing."""

    def __init__(self, root: Path) -> None:
        self.root = root
        self.home = root / "mineclawd"
        self.redact = Redactor()
        self.notices: list[str] = []
        """Sentences about damaged files, for the server to take out and show."""
        self.settings = SettingsFile(root / "config" / "mineclawd.json5", self.redact)
        self.sessions = Sessions(self.home / "sessions", self.notices)
        self.players = Players(self.home / "player-settings.json", self.notices)
        self.souls = Souls(self.home / "souls")
        self.assets = Assets(self.home / "assets", self.notices)
        self.usage = UsageLedger(self.home / "usage.json", self.notices)
        self.audit = AuditLog(self.home / "audit.jsonl", self.redact)
        self.scripts = Scripts(root)
        self.dynamic = Dynamic(root, self.notices)
        stores: dict[Kind, Revertible] = {
            Kind.SCRIPT: self.scripts,
            Kind.PLACEHOLDER: self.dynamic,
            Kind.ASSET: AssetStates(self.assets),
        }
        self.undo = Undo(self.home / "undo", stores, self.redact)
        self._held = ExitStack()
        self._published: BridgeFile | None = None

    def __enter__(self) -> Self:
        with ExitStack() as held:
            for name in ("sessions", "assets"):
                with files.explained("create", self.home / name):
                    (self.home / name).mkdir(parents=True, exist_ok=True)
            self._lock(held)
            files.remove_stale_temps(self.home)
            files.remove_stale_temps(self.root / "kubejs" / "server_scripts")
            files.remove_stale_temps(self.settings.path.parent, deep=False)
            self.settings.prepare()
            self.souls.prepare()
            self.players.load()
            self.usage.load()
            self.redact.learn([self.identity[1]])
            with suppress(files.StoreError):  # Whoever needs that file reports its fault.
                world = Path(os.path.normpath(self.root.resolve() / self.server_properties().level_name))
                if world.is_relative_to(self.root.resolve()):
                    files.remove_stale_temps(world / "data", deep=False)
            self._held = held.pop_all()
        return self

    def __exit__(self, *_: object) -> None:
        self._held.close()

    @cached_property
    def identity(self) -> tuple[str, str]:
        """The game's name and secret on the bridge."""
        return bridge_file.identity(self.root, self.notices)

    def publish(self, host: str, port: int, tls_sha256: str | None = None) -> BridgeFile:
        """Write `bridge.properties`. Call it once listening."""
        bridge = BridgeFile(
            host, port, *self.identity, self.settings.current().dynamic_registry_mode, tls_sha256
        )
        bridge_file.write_bridge_file(self.root, bridge)
        self._published = bridge
        return bridge

    def republish(self) -> None:
        """Bring `bridge.properties` up to date, if the registry mode has changed since it was written."""
        old = self._published
        if old and old.placeholders != self.settings.current().dynamic_registry_mode:
            self.publish(old.host, old.port, old.tls_sha256)

    def server_properties(self) -> ServerProperties:
        """Read afresh at each call."""
        properties = read_server_properties(self.root)
        self.redact.learn([properties.rcon_password])
        return properties

    def _lock(self, held: ExitStack) -> None:
        # The system drops the lock with the process, so a killed server leaves nothing to clean up.
        path = self.home / "server.lock"
        with files.explained("lock", path):
            try:
                held.enter_context(filelock.FileLock(path, timeout=0, thread_local=False))
            except filelock.Timeout:
                raise GameDirInUse(
                    f"Another mineclawd-net is serving {self.root}. Stop that one first."
                ) from None
