"""Every setting, declared once. The file, the commands, tab completion and the manual follow from it."""

from typing import Annotated, Any, Literal, NamedTuple

from msgspec import Struct, structs

from mineclawd_net.errors import UserError
from mineclawd_net.llm.model import Model
from mineclawd_net.redaction import MASK
from mineclawd_net.store.values import BOOLEAN, URL_SECRET, Choice, Key, Kind, Prose, Url, Whole, Words

Provider = Literal["openai", "vertex-ai"]
RegistryMode = Literal["auto", "enabled", "disabled"]

MAX_SUGGESTED_NUMBERS = 20

_PROVIDER = Choice({"openai": "openai open-ai", "vertex-ai": "vertex-ai vertexai vertex google-vertex-ai"})
_MODE = Choice(
    {"auto": "auto", "enabled": "enabled enable on true", "disabled": "disabled disable off false"}
)


class _About(NamedTuple):
    kind: Kind
    help: str
    aliases: str = ""
    level: int = 4
    variable: str = ""


class Settings(Struct, frozen=True, rename="camel"):
    """The mod's settings in its order, then ours. A blank endpoint has become the default one."""

    provider: Annotated[Provider, _About(_PROVIDER, "Which kind of model service to use")] = "openai"
    endpoint: Annotated[
        str, _About(Url(), "Base address of the OpenAI-compatible service", "openai-endpoint")
    ] = "https://api.openai.com/v1"
    api_key: Annotated[
        str, _About(Key(), "Key for that service", "openai-api-key key", variable="MINECLAWD_API_KEY")
    ] = ""
    tavily_api_key: Annotated[
        str,
        _About(
            Key(),
            "Tavily key, which turns web search on",
            "tavily-key search-api-key web-search-api-key",
            variable="MINECLAWD_TAVILY_API_KEY",
        ),
    ] = ""
    model: Annotated[str, _About(Kind(), "Model that answers", "openai-model", level=2)] = "gpt-5.2"
    summarize_model: Annotated[
        str, _About(Kind(), "Model that writes titles and summaries", "openai-summarize-model", level=2)
    ] = "gpt-5.2"
    vertex_endpoint: Annotated[str, _About(Url(), "Base address of Vertex AI")] = (
        "https://aiplatform.googleapis.com/v1"
    )
    vertex_api_key: Annotated[
        str, _About(Key(), "Key for Vertex AI", variable="MINECLAWD_VERTEX_API_KEY")
    ] = ""
    vertex_model: Annotated[str, _About(Kind(), "Vertex model that answers", level=2)] = (
        "gemini-3.1-pro-preview"
    )
    vertex_summarize_model: Annotated[
        str, _About(Kind(), "Vertex model that writes titles and summaries", level=2)
    ] = "gemini-3-flash-preview"
    debug_mode: Annotated[bool, _About(BOOLEAN, "Log the steps of each request", level=2)] = False
    limit_tool_calls: Annotated[bool, _About(BOOLEAN, "Apply tool-call-limit", level=2)] = False
    tool_call_limit: Annotated[
        int, _About(Whole(1, 20, clamped=True), "Most tool calls in one request", level=2)
    ] = 16
    system_prompt: Annotated[str, _About(Prose(), "Replaces the built-in instructions to the model")] = ""
    dynamic_registry_mode: Annotated[
        RegistryMode,
        _About(
            _MODE,
            "Whether the agent may fill placeholder items, blocks and fluids",
            "dynamic-runtime-registry dynamic-registry dynamic-content-mode",
            level=2,
        ),
    ] = "auto"

    request_timeout_seconds: Annotated[
        int, _About(Whole(1, 3600), "How long the model may make no progress", level=2)
    ] = 60
    context_tokens: Annotated[
        int, _About(Whole(1000, 10_000_000), "Most tokens sent to the model at once")
    ] = 100_000
    daily_token_budget: Annotated[
        int, _About(Whole(0, 10**12), "Tokens that each owner may use in a UTC day; 0 for no limit")
    ] = 5_000_000
    check_in_rounds: Annotated[
        int, _About(Whole(1, 1000), "Rounds after which a long request asks whether to go on")
    ] = 25
    allow_commands: Annotated[tuple[str, ...], _About(Words(), "Further commands that run unasked")] = ()
    ask_commands: Annotated[tuple[str, ...], _About(Words(), "Commands that always need a yes")] = ()
    refuse_commands: Annotated[tuple[str, ...], _About(Words(), "Commands that the agent may never run")] = ()
    tavily_endpoint: Annotated[str, _About(Url(), "Base address of Tavily")] = "https://api.tavily.com"
    modrinth_endpoint: Annotated[str, _About(Url(), "Base address of Modrinth's API")] = (
        "https://api.modrinth.com/v2"
    )
    fetch_private_hosts: Annotated[
        tuple[str, ...], _About(Words(), "Hosts that fetch_url may reach although they are not public")
    ] = ()

    def chat_model(self) -> Model:
        """The model that answers. Raises a `UserError` that says how to set what is missing."""
        return self._model(self._chosen("model")[0])

    def summary_model(self) -> Model:
        """The model for titles and summaries."""
        name, setting = self._chosen("summarize_model")
        endpoint, endpoint_setting = self._chosen("endpoint")
        # Another service is unlikely to have the default model, and surely has the one that answers.
        left_unset = name == setting.default and endpoint != endpoint_setting.default
        return self._model(name) if name and not left_unset else self.chat_model()

    def secrets(self) -> list[str]:
        """The keys, and any that were written into an address."""
        urls = (setting.value(self) for setting in SETTINGS if isinstance(setting.kind, Url))
        keys = [setting.value(self) for setting in SETTINGS if setting.secret]
        return keys + [secret for url in urls for secret in URL_SECRET.findall(url)]

    def __repr__(self) -> str:
        return f"Settings({', '.join(f'{each.name}={each.show(each.value(self))}' for each in SETTINGS)})"

    def _chosen(self, name: str) -> tuple[str, Setting]:
        setting = _BY_KEY[_fold(name if self.provider == "openai" else f"vertex_{name}")]
        return setting.value(self), setting

    def _model(self, name: str) -> Model:
        endpoint, endpoint_setting = self._chosen("endpoint")
        key, key_setting = self._chosen("api_key")
        endpoint = endpoint.rstrip("/") or endpoint_setting.default
        if not key and endpoint == endpoint_setting.default:
            raise UserError(
                f"No API key is set. Set one with /mineclawd config {key_setting.key} <key>, "
                f"as {key_setting.file_key} in config/mineclawd.json5, or in {key_setting.variable}."
            )
        if not name:
            command = f"/mineclawd config {self._chosen('model')[1].key} <name>"
            raise UserError(f"No model is set. Set one with {command}.")
        return Model(self.provider, endpoint, key, name, self.request_timeout_seconds)


class Setting(Struct, frozen=True, eq=False):
    name: str
    """The attribute of `Settings`."""
    file_key: str
    key: str
    """Its name in commands."""
    aliases: tuple[str, ...]
    kind: Kind
    default: Any
    help: str
    level: int
    """The permission level needed to change it."""
    variable: str
    """The environment variable that stands in when the file has no value; empty if there is none."""

    @property
    def secret(self) -> bool:
        return isinstance(self.kind, Key)

    @property
    def suggestions(self) -> tuple[str, ...]:
        """Values for tab completion."""
        kind = self.kind
        if isinstance(kind, Whole) and kind.most - kind.least < MAX_SUGGESTED_NUMBERS:
            return tuple(str(number) for number in range(kind.least, kind.most + 1))
        return kind.suggestions or ((self.show(self.default),) if self.default else ())

    def value(self, settings: Settings) -> Any:
        return getattr(settings, self.name)

    def parse(self, text: str) -> Any:
        """The value that a person typed. A pair of quotes with nothing between them is the empty value."""
        text = text.strip()
        if MASK in text or (self.secret and "***" in text):
            raise UserError(f"That value still holds the {MASK} placeholder. Type the whole of {self.key}.")
        try:
            return self.kind.parse("" if text in ('""', "''") else text)
        except ValueError as error:
            raise UserError(f"{self.key} must be {error}.") from None

    def show(self, value: Any) -> str:
        """The value for people to read, with any secret masked."""
        return self.kind.show(value)


def _describe(field: structs.FieldInfo) -> Setting:
    about: _About = field.type.__metadata__[0]
    return Setting(
        name=field.name,
        file_key=field.encode_name,
        key=field.name.replace("_", "-"),
        aliases=tuple(about.aliases.split()),
        kind=about.kind,
        default=field.default,
        help=about.help,
        level=about.level,
        variable=about.variable,
    )


def _fold(key: str) -> str:
    return key.strip().lower().replace("-", "").replace("_", "")


SETTINGS = tuple(_describe(field) for field in structs.fields(Settings))
_BY_KEY = {_fold(key): setting for setting in SETTINGS for key in (setting.key, *setting.aliases)}


def find_setting(key: str) -> Setting | None:
    """The setting with that command key, alias or file key, in any case."""
    return _BY_KEY.get(_fold(key))
