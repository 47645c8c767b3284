"""Sign results with Content Credentials (C2PA), where the operator has set a certificate, and read them."""

import io
import json
import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import BinaryIO

from PIL import Image

import rafswap
from rafswap.errors import SaveError

SOURCE_TYPE = "http://cv.iptc.org/newscodes/digitalsourcetype/compositeWithTrainedAlgorithmicMedia"
CERTIFICATE, KEY, TIMESTAMPS = "RAFSWAP_C2PA_CERT", "RAFSWAP_C2PA_KEY", "RAFSWAP_C2PA_TSA"
ALGORITHMS = {"secp256r1": "es256", "secp384r1": "es384", "secp521r1": "es512"}

OFFLINE = {"verify": {"remote_manifest_fetch": False, "ocsp_fetch": False}}  # a file must not choose what is fetched


@dataclass(frozen=True)
class Credentials:
    state: str
    """It is "trusted", "valid" (the signer is on no trust list), "invalid", or "unchecked" without the extra."""
    signer: str | None = None
    source_type: str | None = None

    @property
    def sentence(self) -> str:
        if self.state == "unchecked":
            return "it has Content Credentials, which only the c2pa extra can check"
        if self.state == "invalid":
            return "its Content Credentials do not hold, so it may have changed since they were signed"
        doubt = ", whose identity is not confirmed" * (self.state == "valid")
        stated = f" and give its source type as {self.source_type}" * bool(self.source_type)
        return f"its Content Credentials are intact{stated} (signed by {self.signer!r}{doubt})"


def source_type_in(metadata: str) -> str | None:
    """The last part of IPTC's address. A history of several steps counts as AI's if any step was."""
    found = re.findall(r"cv\.iptc\.org/newscodes/digitalsourcetype/(\w{1,60})", metadata)
    return max(found, key=lambda name: "trainedalgorithmic" in name.lower(), default=None)


def read_credentials(path: Path) -> Credentials | None:
    try:
        import c2pa
    except ImportError:
        with path.open("rb") as file:
            return Credentials("unchecked") if b"jumdc2pa" in file.read(1 << 20) else None
    try:
        with (
            c2pa.Context(c2pa.Settings.from_dict(OFFLINE)) as context,
            path.open("rb") as file,
            c2pa.Reader(None, file, context=context) as reader,
        ):
            report = json.loads(reader.json())
    except (c2pa.C2paError.ManifestNotFound, c2pa.C2paError.NotSupported, c2pa.C2paError.RemoteManifest):
        return None
    except c2pa.C2paError:
        return Credentials("invalid")
    signature = report["manifests"].get(report.get("active_manifest"), {}).get("signature_info", {})
    signer = signature.get("common_name") or signature.get("issuer")
    return Credentials(report.get("validation_state", "invalid").lower(), signer, source_type_in(json.dumps(report)))


def pem(variable: str) -> bytes:
    """A variable holds a path, or the text itself as a Space's secret does. No message repeats it: it may be a key."""
    value = os.environ.get(variable, "")
    if not value:
        raise SaveError(f"Signing needs both {CERTIFICATE} and {KEY}. Set {variable} too.")
    try:
        text = value if "-----BEGIN" in value else Path(value).expanduser().read_text("utf-8-sig")
    except (OSError, ValueError):
        raise SaveError(f"{variable} is neither PEM text nor a PEM file that can be read. Set it to one.") from None
    return text.encode()


def is_signing() -> bool:
    return bool(os.environ.get(CERTIFICATE) or os.environ.get(KEY))


def signed(picture: bytes, kind: str) -> bytes:
    """A file with its credentials, or as it is if no certificate is set."""
    if not is_signing():
        return picture
    sign(io.BytesIO(picture), output := io.BytesIO(), f"image/{kind.lower()}")
    return output.getvalue()


def sign(file: BinaryIO, output: BinaryIO, media_type: str) -> None:
    """The credentials hold nothing of the photos given."""
    try:
        import c2pa
        from cryptography.hazmat.primitives import serialization
        from cryptography.hazmat.primitives.asymmetric import ec, rsa
    except ImportError as error:
        raise SaveError(f"{CERTIFICATE} is set, but signing needs the c2pa extra. Install it.") from error

    agent = {"name": "RAFSwap", "version": rafswap.__version__}
    action = {"action": "c2pa.created", "digitalSourceType": SOURCE_TYPE, "softwareAgent": agent}
    manifest = {
        "claim_generator_info": [agent],
        "assertions": [{"label": "c2pa.actions", "data": {"actions": [action]}}],
    }
    try:
        key = serialization.load_pem_private_key(pem(KEY), None)
        if isinstance(key, ec.EllipticCurvePrivateKey):
            algorithm = ALGORITHMS.get(key.curve.name, key.curve.name)
        else:
            algorithm = "ps256" if isinstance(key, rsa.RSAPrivateKey) else "ed25519"
        pkcs8 = key.private_bytes(
            serialization.Encoding.PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()
        )
        info = c2pa.C2paSignerInfo(algorithm, pem(CERTIFICATE), pkcs8, os.environ.get(TIMESTAMPS) or None)
        settings = {"builder": {"thumbnail": {"enabled": False}}, "verify": {"verify_after_sign": True}}
        with (
            c2pa.Signer.from_info(info) as signer,
            c2pa.Context(c2pa.Settings.from_dict(settings)) as context,
            c2pa.Builder(manifest, context) as builder,
        ):
            builder.sign(signer, media_type, file, output)
    except (c2pa.C2paError, ValueError, TypeError) as error:
        raise SaveError(f"Could not sign the result. Check {CERTIFICATE} and {KEY}. ({error})") from error


def check_signing() -> None:
    """Fail before the work, and not after each result."""
    Image.new("RGB", (8, 8)).save(sample := io.BytesIO(), "PNG")
    signed(sample.getvalue(), "PNG")


def signer_identity() -> tuple[bytes, str | None] | None:
    """What decides a result's credentials: the certificate and the timestamp authority. None if nothing is signed."""
    return (pem(CERTIFICATE), os.environ.get(TIMESTAMPS)) if os.environ.get(CERTIFICATE) else None
