import json
import sys
from datetime import datetime, timedelta

import c2pa
import pytest
from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.serialization import Encoding, NoEncryption, PrivateFormat
from PIL import Image

from rafswap import SaveError, verify
from rafswap.cli import main
from rafswap.safeguards.credentials import CERTIFICATE, KEY, SOURCE_TYPE, read_credentials
from rafswap.video.containers import job_in

KEYS = {
    "es256": lambda: ec.generate_private_key(ec.SECP256R1()),
    "ps256": lambda: rsa.generate_private_key(65537, 2048),
    "ed25519": ed25519.Ed25519PrivateKey.generate,
}


def chain_for(key):
    """A signing certificate as C2PA wants it, from an authority that is made up on the spot."""
    authority, now = KEYS["es256"](), datetime.now()
    issuer, subject = (x509.Name.from_rfc4514_string(f"CN={name},O=Test") for name in ("Root", "Operator"))
    days = now - timedelta(2), now + timedelta(2)
    return (
        x509.CertificateBuilder(issuer, subject, key.public_key(), 1, *days)
        .add_extension(x509.BasicConstraints(False, None), True)
        .add_extension(x509.KeyUsage(True, *[False] * 8), True)
        .add_extension(x509.ExtendedKeyUsage([x509.ExtendedKeyUsageOID.EMAIL_PROTECTION]), False)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), False)
        .add_extension(x509.AuthorityKeyIdentifier.from_issuer_public_key(authority.public_key()), False)
        .sign(authority, hashes.SHA256())
        .public_bytes(Encoding.PEM)
    )


def text_of(key):
    return key.private_bytes(Encoding.PEM, PrivateFormat.PKCS8, NoEncryption()).decode()


@pytest.fixture
def operator(request, tmp_path, monkeypatch):
    key = KEYS[getattr(request, "param", "es256")]()
    (tmp_path / "chain.pem").write_bytes(chain_for(key))
    monkeypatch.setenv(CERTIFICATE, str(tmp_path / "chain.pem"))
    monkeypatch.setenv(KEY, text_of(key))


@pytest.mark.parametrize(
    ("operator", "name"), list(zip(KEYS, ["a.png", "a.jpg", "a.webp"], strict=True)), indirect=["operator"]
)
def test_a_result_carries_valid_credentials_and_the_mark(result, operator, tmp_path, name, is_marked):
    path = result.save(tmp_path / name)
    report = json.loads(c2pa.Reader(path).json())
    manifest = report["manifests"][report["active_manifest"]]
    assert report["validation_state"] == "Valid" and SOURCE_TYPE in json.dumps(manifest["assertions"])
    assert "thumbnail" not in manifest and not manifest.get("ingredients")
    assert is_marked(path) and Image.open(path).size == result.image.size


def test_a_signed_batch_knows_its_results(operator, source, target, tmp_path, capsys):
    (tmp_path / "pairs.csv").write_text(f"source,target\n{source},{target}")
    for _ in range(2):
        assert main(["swap", "--pairs", str(tmp_path / "pairs.csv"), "-o", str(tmp_path / "out")]) == 0
    assert "1 already done" in capsys.readouterr().out and c2pa.Reader(tmp_path / "out/a_b.png").json()


@pytest.mark.parametrize("key", ["", "secret-but-not-pem", "-----BEGIN secret", "another key", "no extra"])
def test_nothing_is_written_unsigned_when_signing_fails(result, operator, tmp_path, monkeypatch, key):
    if key == "no extra":
        monkeypatch.setitem(sys.modules, "c2pa", None)
    else:
        monkeypatch.setenv(KEY, text_of(KEYS["es256"]()) if key == "another key" else key)
    with pytest.raises(SaveError, match="RAFSWAP_C2PA") as refusal:
        result.save(tmp_path / "a.png")
    assert "secret" not in str(refusal.value) and not (tmp_path / "a.png").exists()


def test_a_batch_is_done_again_once_it_is_signed(operator, source, target, tmp_path, capsys, monkeypatch):
    command = ["swap", str(source), str(target), "-o", str(tmp_path / "out")]
    with monkeypatch.context() as unsigned:
        unsigned.delenv(CERTIFICATE)
        unsigned.delenv(KEY)
        assert main(command) == 0
    assert main(command) == 0 and capsys.readouterr().out.endswith("1 replaced.\n")
    assert c2pa.Reader(tmp_path / "out/b.png").json()


def test_verifying_reads_the_credentials_and_sees_a_later_change(made_up, operator, tmp_path, monkeypatch):
    path = made_up.save(tmp_path / "a.jpg")
    found = verify(path).credentials
    assert (found.state, found.signer, found.source_type) == ("valid", "Operator", SOURCE_TYPE.rpartition("/")[2])
    content = bytearray(path.read_bytes())
    content[-40] ^= 2
    path.write_bytes(content)
    assert verify(path).credentials.state == "invalid"
    monkeypatch.setitem(sys.modules, "c2pa", None)
    assert verify(path).credentials.state == "unchecked"


@pytest.mark.slow
def test_a_video_is_signed_or_its_container_is_refused(model, source, make_clip, target, operator, tmp_path):
    clip = make_clip([Image.open(target).reduce(2)] * 2)
    for name in ("a.mp4", "a.gif"):
        path = model.video(source, clip, tmp_path / name).path
        assert read_credentials(path).state == "valid" and job_in(path) == ""
    with pytest.raises(SaveError, match=r"\.webm files cannot be"):
        model.video(source, clip, tmp_path / "a.webm")
