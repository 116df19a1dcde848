"""What every method shares. Strings are Latin-1 throughout, so that one character is one Amiga byte."""

import base64
from types import SimpleNamespace

MAX_FRAME = 32 << 20
options = SimpleNamespace()
_methods = {}


def since(version):
    return options.version >= version


def method(*names, added="1.2"):
    """Registers a function of (call) under each name, from that version on."""

    def register(function):
        _methods.update({name: (added, function) for name in names})
        return function

    return register


def served():
    return {name: function for name, (added, function) in _methods.items() if since(added)}


class Error(Exception):
    def __init__(self, code, message, **data):
        self.body = {"code": code, "message": message} | ({"data": data} if data else {})


class Call:
    """One request: its parameters, its connection, and the fault that a test ordered for it."""

    def __init__(self, connection, name, params, fault):
        self.connection, self.name, self.fault = connection, name, fault
        self.params = params if isinstance(params, dict) else {}
        self.stream = None

    def get(self, name, default, kind=None):
        """A value of the wrong type silently takes the default."""
        kind, value = kind or type(default), self.params.get(name)
        if kind is int and type(value) is float:
            return int(value)
        return value if type(value) is kind else default

    def need(self, name, kind=str):
        if (value := self.get(name, None, kind)) is None:
            raise Error(-32602, f"missing parameter: {name}", missing=name)
        return value

    def clamped(self, name, default, low, high):
        return max(low, min(high, self.get(name, default)))

    def decoded(self, name):
        try:
            return base64.b64decode(self.need(name), validate=True)
        except ValueError:
            raise Error(-32602, "invalid base64") from None

    def confirm(self, name="confirm"):
        check(self.get(name, False), f"{name}:true is required")

    def damaged(self, data):
        """Flips the first byte that passes, if the test asked for that."""
        if self.fault != "corrupt" or not data:
            return data
        self.fault = None
        return bytes([data[0] ^ 0xFF]) + data[1:]


def check(condition, message, **data):
    if not condition:
        raise Error(-32602, message, **data)


def output_text(data):
    """Command output is the only text that is converted to UTF-8. A NUL ends it."""
    return data.partition(b"\0")[0].decode("latin-1").encode().decode("latin-1")
