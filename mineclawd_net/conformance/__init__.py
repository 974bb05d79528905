"""Tests a server or a relay, written in any language, against the numbered rules in `protocol/`."""
