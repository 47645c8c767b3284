"""Sign results with Content Credentials (C2PA), where the operator has set a certificate."""

import io
import os
from pathlib import Path

from PIL import Image

import rafswap
from rafswap.errors import SaveError

SOURCE_TYPE = "http://cv.iptc.org/newscodes/digitalsourcetype/compositeWithTrainedAlgorithmicMedia"
CERTIFICATE, KEY, TIMESTAMPS = "RAFSWAP_C2PA_CERT", "RAFSWAP_C2PA_KEY", "RAFSWAP_C2PA_TSA"
ALGORITHMS = {"secp256r1": "es256", "secp384r1": "es384", "secp521r1": "es512"}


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


def signed(picture: bytes, kind: str) -> bytes:
    """A file with its credentials, or as it is if no certificate is set. They hold nothing of the photos given."""
    if not (os.environ.get(CERTIFICATE) or os.environ.get(KEY)):
        return picture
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
        key, output = serialization.load_pem_private_key(pem(KEY), None), io.BytesIO()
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
            builder.sign(signer, f"image/{kind.lower()}", io.BytesIO(picture), output)
    except (c2pa.C2paError, ValueError, TypeError) as error:
        raise SaveError(f"Could not sign the result. Check {CERTIFICATE} and {KEY}. ({error})") from error
    return output.getvalue()


def check_signing() -> None:
    """Fail before the work, and not after each result."""
    Image.new("RGB", (8, 8)).save(sample := io.BytesIO(), "PNG")
    signed(sample.getvalue(), "PNG")


def signer_identity() -> tuple[bytes, str | None] | None:
    """What decides a result's credentials: the certificate and the timestamp authority. None if nothing is signed."""
    return (pem(CERTIFICATE), os.environ.get(TIMESTAMPS)) if os.environ.get(CERTIFICATE) else None
