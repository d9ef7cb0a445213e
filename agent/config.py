"""Typed, frozen settings, checked by field and then as a whole."""

import difflib
import re
import tomllib
from collections.abc import Mapping
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal, Self, TypeVar, get_args
from urllib.parse import urlsplit
from zoneinfo import ZoneInfo

from pydantic import AfterValidator, BaseModel, Field, SecretStr, ValidationError, model_validator
from pydantic_settings import BaseSettings, PydanticBaseSettingsSource, SettingsConfigDict

from connectors.errors import InputError
from policies.economics import LARGEST_PRICE
from policies.limits import Limits

TEMPLATE = Path(__file__).with_name("config.toml")


def check_shop_id(name: str) -> str:
    if not re.fullmatch(r"[A-Za-z0-9][A-Za-z0-9_.-]{0,63}", name):
        raise InputError(f"{name!r} can't be a shop's id: use up to 64 letters, digits, '-', '_' and '.'")
    return name


def _check_timezone(name: str) -> str:
    try:
        return ZoneInfo(name).key
    except (LookupError, ValueError, OSError):
        raise ValueError(f"{name!r} is not a time zone such as 'Asia/Bangkok'") from None


def _check_currency(code: str) -> str:
    from babel.numbers import is_currency

    if not is_currency(code.upper()):
        raise ValueError(f"{code!r} is not a currency code such as 'THB'")
    return code.upper()


Share = Annotated[Decimal, Field(ge=0, le=Decimal("0.999"))]  # any nearer to 1 could be stored as 1
Step = Annotated[Decimal, Field(lt=LARGEST_PRICE)]


class Section(BaseModel, frozen=True, extra="forbid"):
    pass


class LimitSettings(Section, frozen=True):
    min_margin: Decimal = Limits.min_margin
    max_step: Decimal = Limits.max_step
    block_days: Annotated[int, Field(le=36_500)] = Limits.block_days
    max_drift: Decimal = Limits.max_drift
    max_nudge: Decimal = Limits.max_nudge
    max_changes_per_day: int = Limits.max_changes_per_day
    endings: tuple[Step, ...] = ()
    price_step: Step | None = None
    max_variation_ratio: Decimal | None = None

    def within(self, price_step: Decimal, max_variation_ratio: Decimal | None = None) -> Limits:
        """These limits, under a marketplace's own."""
        step = price_step if self.price_step is None else self.price_step
        if step % price_step:
            raise ValueError(f"price_step {step} is not a multiple of the currency's step, {price_step}")
        ratios = [ratio for ratio in (self.max_variation_ratio, max_variation_ratio) if ratio is not None]
        return Limits(**{**dict(self), "price_step": step, "max_variation_ratio": min(ratios, default=None)})

    @model_validator(mode="after")
    def _agree(self) -> Self:
        self.within(Decimal("0.0001"))
        if self.max_step > self.max_drift:
            raise ValueError(f"max_step ({self.max_step}) is larger than max_drift ({self.max_drift})")
        return self


class ShopSettings(Section, frozen=True):
    name: Annotated[str, Field(max_length=200)] | None = None
    marketplace: Literal["shopee", "lazada", "tiktok"] | None = None
    currency: Annotated[str, AfterValidator(_check_currency)] | None = None
    timezone: Annotated[str, AfterValidator(_check_timezone)] | None = None
    fee_rate: Share | None = None
    order_fee: Annotated[Decimal, Field(ge=0, lt=LARGEST_PRICE)] = Decimal(0)
    columns: dict[str, str] = {}
    date_order: Literal["dmy", "mdy"] | None = None
    decimal: Literal[".", ","] | None = None
    policy: Literal["thompson", "ucb", "risk-averse"] = "thompson"
    min_gain: Annotated[float, Field(ge=0, lt=1)] = 0.002
    suggestion_days: Annotated[int, Field(ge=1, le=90)] = 7
    history_days: Annotated[int, Field(ge=28, le=3660)] = 400
    stale_days: Annotated[int, Field(ge=1, le=90)] = 3
    holdout: Annotated[float, Field(ge=0, le=0.5)] = 0.0
    limits: LimitSettings = LimitSettings()


class ServerSettings(Section, frozen=True):
    host: str = "127.0.0.1"
    port: Annotated[int, Field(ge=0, le=65535)] = 8750


class DaskSettings(Section, frozen=True):
    address: str
    tls_ca_file: Path | None = None
    tls_cert: Path | None = None
    tls_key: Path | None = None  # unless it is in the certificate's file
    allow_unencrypted: bool = False

    @model_validator(mode="after")
    def _is_protected(self) -> Self:
        """Whoever can answer in the scheduler's place reads the sales, and runs code in the daemon."""
        url, files = urlsplit(self.address), (self.tls_ca_file, self.tls_cert)
        if url.scheme not in ("tcp", "tls") or not url.hostname:
            raise ValueError(f"{self.address!r} is not an address such as 'tls://scheduler:8786'")
        if url.scheme == "tls" and not all(files):
            raise ValueError("a tls:// address needs tls_ca_file and tls_cert")
        if url.scheme == "tcp" and any(files):
            raise ValueError("certificates need an address that starts with tls://")
        local = url.hostname in ("localhost", "127.0.0.1", "::1")
        if url.scheme == "tcp" and not (local or self.allow_unencrypted):
            raise ValueError("use tls:// for another machine, or set allow_unencrypted on a private network")
        return self

    def beside(self, folder: Path) -> Self:
        files = {key: folder / path.expanduser() for key, path in self if isinstance(path, Path)}
        return self.model_copy(update=files)


class DaemonSettings(Section, frozen=True):
    cycle_minutes: Annotated[float, Field(gt=0, le=1440)] = 60
    tick_seconds: Annotated[float, Field(gt=0, le=600)] = 5
    shop_threads: Annotated[int, Field(ge=1, le=16)] = 4
    fit_workers: Annotated[int, Field(ge=1)] = 1
    fit_minutes: Annotated[float, Field(gt=0)] = 30
    retrain: bool = True  # the neural and the ad model
    lease_seconds: Annotated[float, Field(ge=5, le=3600)] = 60
    dask: DaskSettings | None = None


class Config(BaseSettings):
    model_config = SettingsConfigDict(
        frozen=True, extra="forbid", env_prefix="PRICEPILOT_", env_nested_delimiter="__"
    )

    data_dir: Path = Path("data")
    store_url: SecretStr | None = None
    server: ServerSettings = ServerSettings()
    daemon: DaemonSettings = DaemonSettings()
    defaults: ShopSettings = ShopSettings()
    shops: dict[Annotated[str, AfterValidator(check_shop_id)], dict[str, Any]] = {}

    @classmethod
    def settings_customise_sources(
        cls,
        settings_cls: type[BaseSettings],
        init_settings: PydanticBaseSettingsSource,
        env_settings: PydanticBaseSettingsSource,
        dotenv_settings: PydanticBaseSettingsSource,
        file_secret_settings: PydanticBaseSettingsSource,
    ) -> tuple[PydanticBaseSettingsSource, ...]:
        return env_settings, init_settings

    @property
    def database_url(self) -> str:
        if self.store_url:
            return self.store_url.get_secret_value()
        return f"sqlite:///{self.data_dir / 'pricepilot.db'}"

    @property
    def inbox(self) -> Path:
        return self.data_dir / "inbox"

    @property
    def backups(self) -> Path:
        return self.data_dir / "backups"

    def shop_settings(self, shop: str, stored: Mapping[str, Any]) -> ShopSettings:
        """The defaults, under what was set at run time, under the shop's own table in the file."""
        layered = overlay(self.defaults.model_dump(exclude_unset=True), stored, self.shops.get(shop, {}))
        return validated(ShopSettings, layered, f"shops.{shop}.")


def load_config(path: Path) -> Config:
    try:
        values = tomllib.loads(path.read_text("utf-8-sig"), parse_float=Decimal)
        config = validated(Config, values, "")
        for shop in config.shops:
            config.shop_settings(shop, {})
    except FileNotFoundError:
        raise InputError(f"{path} does not exist: run `pricepilot init`, or pass --config") from None
    except ValueError as error:
        raise InputError(f"{path}: {error}") from None
    folder, dask = path.parent.absolute(), config.daemon.dask
    daemon = config.daemon.model_copy(update={"dask": dask and dask.beside(folder)})
    return config.model_copy(update={"data_dir": folder / config.data_dir.expanduser(), "daemon": daemon})


def overlay(*layers: Mapping[str, Any]) -> dict[str, Any]:
    """Later layers win, key by key within tables."""
    merged: dict[str, Any] = {}
    for layer in layers:
        for key, value in layer.items():
            below = merged.get(key)
            nested = isinstance(value, Mapping) and isinstance(below, Mapping)
            merged[key] = overlay(merged[key], value) if nested else value
    return merged


Model = TypeVar("Model", bound=BaseModel)


def validated(model: type[Model], values: Mapping[str, Any], prefix: str) -> Model:
    try:
        return model(**values)
    except ValidationError as error:
        first = error.errors()[0]
    key = (prefix + ".".join(str(part) for part in first["loc"] if part != "[key]")).rstrip(". ")
    if first["type"] != "extra_forbidden":
        raise InputError(f"{key}: {first['msg'].removeprefix('Value error, ')}")
    section: Any = model
    for part in first["loc"][:-1]:
        section = section.model_fields[part].annotation
        section = next(iter(get_args(section)), section)  # one that may be None
    near = difflib.get_close_matches(str(first["loc"][-1]), section.model_fields, n=1)
    hint = f"did you mean {near[0]}?" if near else f"the keys here are {', '.join(section.model_fields)}"
    raise InputError(f"{key} is not a setting; {hint}")
