"""How the client and Envoy's later filters learn what was done to a request."""

from middleout.fit.result import FitResult

NAMESPACE = "middleout"
FIT_HEADER = "x-continuum-middle-out"


def response_headers(result: FitResult) -> dict[str, str]:
    if not result.changed:
        return {}
    return {FIT_HEADER: ";".join([f"{name}={n}" for name, n in result.figures.items()])}
