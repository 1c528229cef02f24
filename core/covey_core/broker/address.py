"""The broker's address, which Celery and the Redis client each want spelled in their own way."""

import ssl
from pathlib import Path
from urllib.parse import parse_qsl, quote, urlencode, urlsplit

_SCHEMES = {
    "redis": "redis",
    "valkey": "redis",
    "rediss": "rediss",
    "valkeys": "rediss",
    "unix": "unix",
    "redis+socket": "unix",
}
_ESCAPING = "In a password, write # as %23, / as %2F, ? as %3F and @ as %40"
_CHECKS = ("required", "optional", "none")
_FILES = ("ssl_ca_certs", "ssl_certfile", "ssl_keyfile")


def normalised(url: str) -> str:
    """The address as the Redis client reads it. Raises a `ValueError` that quotes no part of it."""
    try:
        parts = urlsplit(url.strip())
        parts.port  # noqa: B018 - it raises if that is no number
    except ValueError:
        raise ValueError(f"its host or port cannot be read. {_ESCAPING}") from None
    scheme = _SCHEMES.get(parts.scheme)
    if scheme is None:
        raise ValueError(
            "it must start with redis://, rediss:// or unix://. No other broker, and no Sentinel, is known"
        )
    options = dict(parse_qsl(parts.query))
    if parts.fragment or "@" in parts.path:
        raise ValueError(f"it has a character out of place. {_ESCAPING}")

    database = options.pop("db", None) or options.pop("virtual_host", None)
    if scheme != "unix":
        database = parts.path.strip("/") or database
    elif not parts.path or parts.hostname:
        raise ValueError("write a socket's whole path after three slashes, as in unix:///run/redis/redis.sock")
    if not (database or "0").isdecimal():
        raise ValueError("its database must be a number")
    if scheme == "rediss":
        options = _with_verification(options)
    elif any(name.startswith("ssl_") for name in options):
        raise ValueError("its ssl_ options need rediss://")

    if scheme == "unix":
        return f"unix://{parts.netloc}{parts.path}?{urlencode({'db': database or 0, **options})}"
    query = f"?{urlencode(options, safe='/')}" if options else ""
    return f"{scheme}://{parts.netloc}/{database or 0}{query}"


def for_celery(url: str) -> tuple[str, dict[str, object] | None]:
    """A normalised address in Celery's spelling, and its TLS options, which Celery does not take from an address."""
    parts = urlsplit(url)
    options = dict(parse_qsl(parts.query))
    if parts.scheme == "unix":
        login = parts.netloc or (f":{quote(options['password'], safe='')}@" if "password" in options else "")
        return f"redis+socket://{login}{parts.path}?virtual_host={options.get('db', 0)}", None
    if parts.scheme != "rediss":
        return url, None
    tls: dict[str, object] = {name: value for name, value in options.items() if name.startswith("ssl_")}
    tls["ssl_cert_reqs"] = ssl.VerifyMode[f"CERT_{options['ssl_cert_reqs'].upper()}"]
    tls["ssl_check_hostname"] = options["ssl_check_hostname"] == "true"
    return parts._replace(query="").geturl(), tls


def _with_verification(options: dict[str, str]) -> dict[str, str]:
    """The certificate and its name are checked unless the address says otherwise. Celery's default is not to."""
    check = options.get("ssl_cert_reqs", "required").lower().removeprefix("cert_")
    if check not in _CHECKS:
        raise ValueError(f"its ssl_cert_reqs must be one of {', '.join(_CHECKS)}")
    for name in _FILES:
        if name in options and not Path(options[name]).is_file():
            raise ValueError(f"its {name} names no file")
    checks_name = check != "none" and options.get("ssl_check_hostname", "true").lower() not in ("0", "false", "no")
    return options | {"ssl_cert_reqs": check, "ssl_check_hostname": str(checks_name).lower()}
