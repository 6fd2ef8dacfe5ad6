"""From YAML files and `key=value` overrides to typed settings."""

from oneview.config.loader import as_yaml, load_config, load_settings, override_config
from oneview.config.schema import Config
from oneview.settings import plain

__all__ = ["Config", "as_yaml", "load_config", "load_settings", "override_config", "plain"]
