"""Puts a stand-in in the place of every secret.

A stand-in is as long as its secret, so it fits into any frame or chunk. In a replay it *is* the key, so the
server hides and refuses just what it did before.
"""

import json
import re
from urllib.parse import quote

import javaproperties
import msgspec

from mineclawd_net.redaction import MASK, is_distinctive
from mineclawd_net.store import files
from mineclawd_net.store.players import BROADCAST_KEYS
from mineclawd_net.store.settings import find_setting
from mineclawd_net.store.values import URL_SECRET, Url

HARMLESS_BYTES = 3
"""The start of a long key, such as `sk-`, stays: the server too can let that much through."""
LONG_KEY_BYTES = 18
MAX_TYPED_SECRETS = 256

_COMMAND = re.compile(r"mclawd|mineclawd(?:\s+config\s+(\S+)(.*))?", re.IGNORECASE | re.DOTALL)
_NAME_AND_WORD = re.compile(r"(?<=\s)([\w-]{3,30})\s+(?=([\w-]{20,}))", re.ASCII)
_UNQUOTED_WORD = re.compile(r"[^\s\"'*]+")
_PROPERTIES = ("level-name", "server-ip", "enable-rcon", "rcon.port")


class Mask:
    def __init__(self) -> None:
        self.forms: dict[bytes, bytes] = {}
        """Each way in which a secret can be written, and what takes its place. The longest are first."""
        self._stand_ins: dict[str, str] = {}
        self._starts: tuple[bytes, ...] = ()

    def learn(self, secret: str) -> str:
        """Returns its stand-in. A mere word such as `ollama` is replaced only where it is given as a key."""
        raw = secret.encode(errors="replace")
        if not is_distinctive(secret):
            return "x" * len(raw)
        if secret not in self._stand_ins:
            start = secret[:HARMLESS_BYTES] if len(raw) >= LONG_KEY_BYTES and secret.isascii() else ""
            stand_in = f"{start}{len(self._stand_ins)}hidden".ljust(len(raw), "x")[: len(raw)]
            self._stand_ins[secret] = stand_in
            escaped = json.dumps(secret)[1:-1]
            spellings = (raw, *map(str.encode, (quote(raw, ""), escaped, escaped.replace("/", "\\/"))))
            forms = self.forms | {form: stand_in.encode().ljust(len(form), b"x") for form in spellings}
            # The server shows the end of a long key as a hint.
            forms[MASK.encode() + raw[-4:]] = (MASK + stand_in[-4:]).encode()
            self.forms = dict(sorted(forms.items(), key=lambda form: -len(form[0])))
            self._starts = tuple({form[: HARMLESS_BYTES + 1] for form in forms if form[:1] != b"*"})
        return self._stand_ins[secret]

    def finds(self, data: bytes) -> bool:
        return any(map(data.__contains__, self.forms))

    def __call__(self, data: bytes) -> bytes:
        for form, stand_in in self.forms.items():
            data = data.replace(form, stand_in)
        return data

    def text(self, text: str) -> str:
        return self(text.encode(errors="replace")).decode(errors="replace")

    def may_go_on(self, data: bytes) -> bool:
        """Whether `data` ends inside a secret, past its harmless start."""
        for start in self._starts:
            at = data.find(start)
            while at >= 0:
                if any(form.startswith(data[at : at + len(form) + 1]) for form in self.forms):
                    return True
                at = data.find(start, at + 1)
        return False

    def command(self, body: bytes, is_finished: bool) -> bytes:
        """Hides what follows `config api-key`, before the server knows it and even if it is refused."""
        line = body.decode("latin-1")
        learn = is_finished and len(self._stand_ins) < MAX_TYPED_SECRETS
        found = _COMMAND.search(line)
        if not (found and found[1]):
            # A misspelt command, or a prompt: only a long word after a key's name is taken for one.
            for name, word in _NAME_AND_WORD.findall(line) if learn else ():
                if (setting := find_setting(name)) and setting.secret and not word.isalpha():
                    self.learn(word)
            return body
        key, value = found.groups()
        setting = find_setting(key)

        def hide(word: re.Match[str]) -> str:
            return self.learn(word[0]) if learn and word[0].isascii() else "x" * len(word[0])

        if setting and setting.secret:
            value = _UNQUOTED_WORD.sub(hide, value)
        elif setting and isinstance(setting.kind, Url):
            value = URL_SECRET.sub(hide, value)
        elif not setting and key.lower().replace("_", "-") not in BROADCAST_KEYS:
            # The setting's name may be misspelt, or left out. No name has a digit.
            value = re.sub(r"\w", "x", value)
            key = "x" * len(key) if re.search(r"\d", key) else key
        return (line[: found.start(1)] + key + value).encode("latin-1")

    def settings(self, data: bytes) -> bytes:
        """Comments and unknown members are left out, since old keys linger there."""
        try:
            members = files.parse_json5(files.decode(data)).items()
        except ValueError, AttributeError, RecursionError:
            return re.sub(rb"[\w\x80-\xff]+", _blank_unless_syntax, data)
        kept = {}
        for key, value in members:
            if setting := find_setting(key):
                if setting.secret and value is not None:
                    value = self.learn(str(value).strip())
                elif isinstance(setting.kind, Url) and isinstance(value, str):
                    value = URL_SECRET.sub(lambda secret: self.learn(secret[0]), value)
                kept[key] = value
        return json.dumps(kept, indent=2).encode()

    def properties(self, data: bytes) -> bytes:
        """Only what the server uses: the file can hold other secrets than RCON's."""
        try:
            text = files.decode(data)
        except UnicodeDecodeError:
            text = data.decode("latin-1")
        try:
            values = javaproperties.loads(text)
        except javaproperties.InvalidUEscapeError:
            return b"broken=\\u"
        kept = {key: values[key] for key in _PROPERTIES if key in values}
        kept["rcon.password"] = self.learn(values.get("rcon.password", ""))
        return javaproperties.dumps(kept, timestamp=False).encode()

    def fields(self, record: msgspec.Struct) -> None:
        for name in record.__struct_fields__:
            value = getattr(record, name)
            if isinstance(value, str):
                setattr(record, name, self.text(value))
            elif isinstance(value, bytes):
                setattr(record, name, self(value))
            elif isinstance(value, dict):
                setattr(record, name, {key: self.text(text) for key, text in value.items()})


def _blank_unless_syntax(word: re.Match[bytes]) -> bytes:
    """A file that does not parse keeps its shape, and so its fault, but no value."""
    text = word[0].decode("latin-1")
    if text in ("true", "false", "null") or find_setting(text):
        return word[0]
    return (b"1" if word[0].isdigit() else b"x") * len(word[0])
