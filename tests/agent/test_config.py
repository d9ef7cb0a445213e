from decimal import Decimal

import pytest

from agent.config import TEMPLATE, Config, ShopSettings, load_config
from connectors.errors import InputError


def load(tmp_path, text):
    (path := tmp_path / "config.toml").write_text(text)
    return load_config(path)


def test_the_template_states_the_real_defaults():
    config = load_config(TEMPLATE)
    assert config.defaults.model_dump() == ShopSettings().model_dump()
    assert (config.server, config.daemon) == (Config().server, Config().daemon)


def test_the_templates_commented_examples_are_valid(tmp_path):
    example = TEMPLATE.read_text().split("# [shops.main]\n")[1].replace("# For order", "## For order")
    config = load(tmp_path, "[shops.main]\n" + "\n".join(line[1:] for line in example.splitlines()))
    assert config.shop_settings("main", {}).columns["sku"] == "StockCode"


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("datadir = 'x'", "datadir is not a setting; did you mean data_dir"),
        (
            "[defaults.limits]\nmax_stpe = 0.1",
            "defaults.limits.max_stpe is not a setting; did you mean max_step",
        ),
        ("[shops.a]\ncurency = 'THB'", "shops.a.curency is not a setting; did you mean currency"),
        ("[shops.a.limits]\nmax_step = 0.3", r"shops.a.limits: max_step \(0.3\) is larger than max_drift"),
        ("[defaults.limits]\nmax_drift = 20", "max_drift must be a share"),
        ("[defaults.limits]\nprice_step = 10\nendings = [9]", "the ending 9 can't be kept"),
        ("[shops.a]\ntimezone = 'Bangkok'", "not a time zone"),
        ("[shops.a]\ncurrency = 'baht'", "not a currency"),
        ("[shops.'../a']", "can't be a shop's id"),
        ("[server]\nport = 'high'", "server.port"),
        ("[server", "line 1|end of document"),
    ],
)
def test_a_mistake_gets_one_line_that_names_it(tmp_path, text, message):
    with pytest.raises(InputError, match=message) as raised:
        load(tmp_path, text)
    assert "config.toml" in str(raised.value) and "\n" not in str(raised.value)


def test_a_shops_table_beats_run_time_settings_which_beat_the_defaults(tmp_path):
    config = load(
        tmp_path, "[defaults.limits]\nmin_margin = 0.1\nmax_step = 0.02\n[shops.a]\nfee_rate = 0.07"
    )
    settings = config.shop_settings("a", {"fee_rate": "0.5", "limits": {"max_step": "0.03"}})
    assert settings.fee_rate == Decimal("0.07")
    assert (settings.limits.min_margin, settings.limits.max_step) == (Decimal("0.1"), Decimal("0.03"))


def test_the_environment_beats_the_file_and_its_password_is_not_shown(tmp_path, monkeypatch):
    monkeypatch.setenv("PRICEPILOT_STORE_URL", "postgresql://u:hunter2@localhost/x")
    config = load(tmp_path, "store_url = 'sqlite://'")
    assert "hunter2" in config.database_url and "hunter2" not in repr(config)
    assert config.data_dir == tmp_path / "data"
