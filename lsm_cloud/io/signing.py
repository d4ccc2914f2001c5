"""Sign the assets of Microsoft's Planetary Computer, through its own package.

A signature lasts under an hour, so a location only carries a mark, where a user's name would
stand, and each process signs it just before a request. No signature is kept or sent to a worker.
"""

import threading

import requests

from lsm_cloud.errors import InputError, PassingError

MARK = "://planetary-computer@"
# A task keeps its files open, for longer than the minute that the package leaves a signature.
LEAST_SECONDS_LEFT = 600

_signing = threading.Lock()


class SignerBusyError(InputError, PassingError):
    """The service that signs is busy or away."""


def signed(location: str) -> str:
    """The URL by which to request a location now."""
    if MARK not in location:
        return location
    url = location.replace(MARK, "://", 1)
    try:
        from planetary_computer import sas
    except ImportError:
        raise InputError(
            f"{url} is read only with a signature. For Planetary Computer's, install "
            "lsm_cloud[planetary-computer], on the workers too."
        ) from None
    try:
        # One thread asks for all, since the service limits the rate of requests.
        with _signing:
            for name, token in list(sas.TOKEN_CACHE.items()):
                if token.ttl() < LEAST_SECONDS_LEFT:
                    del sas.TOKEN_CACHE[name]
            return sas.sign(url)
    except requests.HTTPError as error:
        said = str(error)
    except (ValueError, TypeError):
        # The answer is not quoted, since it may hold a signature.
        said = "its answer is no signature"
    except requests.RequestException:
        raise SignerBusyError(
            f"Planetary Computer is busy or down, and cannot sign {url}. Try again later."
        ) from None
    raise InputError(
        f"Planetary Computer refuses to sign {url}: {said}. Check that the collection is one of "
        "its own, and set PC_SDK_SUBSCRIPTION_KEY if it needs an account."
    )
