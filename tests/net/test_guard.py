"""Every request here is resolved by OwnSitesOnly, so even a broken guard reaches nothing but these sites."""

import gzip
import ssl
from datetime import UTC, datetime, timedelta

import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

from fondly import InvalidInput
from fondly.net import client as client_module
from fondly.net.addresses import is_public, parse_allowed_hosts
from fondly.net.client import AddressRefused, FetchFailed, GuardedClient
from tests.support.sites import Answer, OwnSitesOnly, Site, redirect

pytestmark = pytest.mark.anyio


@pytest.fixture
def client(site, unlisted):
    return GuardedClient(site.place, OwnSitesOnly(site, unlisted))


async def get(client, url, seconds=30):
    return await client.get(url, {}, seconds=seconds, most_bytes=1000)


def test_which_addresses_are_public():
    """Only classified: nothing is sent to any of them."""
    private = (
        "127.0.0.1 127.9.9.9 0.0.0.0 0.1.2.3 10.0.0.1 172.16.0.1 192.168.1.1 169.254.1.1 100.64.0.1 192.0.0.100 "
        "198.18.0.1 224.0.0.1 240.0.0.1 255.255.255.255 :: ::1 fe80::1 fe80::1%2 fc00::1 fec0::1 ff0e::1 "
        "::ffff:127.0.0.1 ::ffff:10.0.0.1 ::10.0.0.1 64:ff9b::10.0.0.1 64:ff9b:1::1 2002:a00:1::1 2001::1"
    )
    assert [each for each in private.split() if is_public(each)] == []
    assert all(map(is_public, ["93.184.216.34", "172.32.0.1", "2a00:1450::1", "64:ff9b::93.184.216.34"]))


def test_allowed_hosts_are_hosts_with_ports():
    assert parse_allowed_hosts(" Shop.test:80, [::1]:9000,") == {("shop.test", 80), ("::1", 9000)}
    for wrong in ("shop.test", "http://shop.test:80", "shop.test:0", ":80", "*"):
        with pytest.raises(InvalidInput, match="FONDLY_ALLOWED_HOSTS"):
            parse_allowed_hosts(wrong)


async def test_a_private_address_is_reached_only_as_listed(client, site, unlisted):
    assert (await get(client, site.serve("/", Answer("Hello")))).body == b"Hello"
    for url in (unlisted.url, f"http://site.test:{unlisted.port}", f"http://127.0.0.1:{site.port}"):
        with pytest.raises(AddressRefused, match="private"):
            await get(client, url)
        with pytest.raises(AddressRefused, match="private"):
            await client.post(url, {}, b"", seconds=30, most_bytes=1)
    assert (len(site.visits), unlisted.visits) == (1, [])


async def test_the_address_that_was_checked_is_the_one_connected_to(client, site):
    await get(client, site.serve("/", Answer("Hello")))
    assert client.resolve.asked == ["site.test"]
    assert site.visits[0].headers["host"] == site.place


async def test_every_redirect_is_checked(client, site, unlisted):
    site.serve("/end", Answer("Arrived"))
    assert (await get(client, site.serve("/a", redirect("end")))).url == site.url + "/end"
    for target in (
        unlisted.url,
        f"//{unlisted.place}/",
        f"ftp://{site.place}/",
        f"http://a:b@{site.place}/end",
    ):
        site.serve("/b", redirect(target))
        with pytest.raises(AddressRefused):
            await get(client, site.serve("/a", redirect("/b", 308)))
    with pytest.raises(FetchFailed, match="too many"):
        await get(client, site.serve("/loop", redirect("/loop")))
    assert unlisted.visits == []


async def test_proxies_and_cookies_are_not_used(client, site, unlisted, monkeypatch):
    for name in ("http_proxy", "HTTP_PROXY", "all_proxy"):
        monkeypatch.setenv(name, f"http://127.0.0.1:{unlisted.port}")
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    url = site.serve("/", Answer("Hello", headers={"Set-Cookie": "a=b"}))
    await get(client, url)
    await get(client, url)
    assert unlisted.visits == [] and "cookie" not in site.visits[1].headers


async def test_size_and_time_are_capped(client, site):
    bomb = gzip.compress(b"a" * 20_000_000)
    fetched = await get(client, site.serve("/", Answer(bomb, headers={"Content-Encoding": "gzip"})))
    assert fetched.body == b"a" * 1000
    for layers in ("gzip", "gzip, gzip"):
        with pytest.raises(FetchFailed):
            await get(client, site.serve("/", Answer("not gzip", headers={"Content-Encoding": layers})))
    with pytest.raises(FetchFailed, match="timed out"):
        await get(client, site.serve("/", Answer("slow", endless=True)), seconds=0.2)


async def test_a_certificate_is_checked_against_the_name(tmp_path, monkeypatch):
    key, name, now = (
        ec.generate_private_key(ec.SECP256R1()),
        x509.Name.from_rfc4514_string("CN=a"),
        datetime.now(UTC),
    )
    certificate = (
        x509.CertificateBuilder(name, name, key.public_key(), 1, now - timedelta(1), now + timedelta(1))
        .add_extension(x509.SubjectAlternativeName([x509.DNSName("site.test")]), critical=False)
        .sign(key, hashes.SHA256())
        .public_bytes(serialization.Encoding.PEM)
    )
    secret = key.private_bytes(
        serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
    )
    (tmp_path / "site.pem").write_bytes(certificate + secret)
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(tmp_path / "site.pem")
    with Site(tls=tls) as site:
        client = GuardedClient(f"{site.place},other.test:{site.port}", OwnSitesOnly(site))
        url = site.serve("/", Answer("Hello", headers={"Content-Length": "5"}))
        with pytest.raises(FetchFailed, match="certificate"):
            await get(client, url)
        monkeypatch.setattr(
            client_module, "_tls_context", lambda: ssl.create_default_context(cadata=certificate.decode())
        )
        assert (await get(client, url)).body == b"Hello"
        with pytest.raises(FetchFailed, match="certificate"):
            await get(client, f"https://other.test:{site.port}/")
