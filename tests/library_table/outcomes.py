"""How a use of a library in a copy can end."""
RIGHT = "right"
# It failed with an exception, a guard had said that it would, and the remedy cured it.
ANNOUNCED = "announced"

ERROR = "ERROR"  # an exception that no guard announced or the remedy left, or a refused request
CRASH = "CRASH"
HANG = "HANG"
WRONG = "WRONG"
LOST = "LOST"  # a committed row, a file's integrity, or its lock

GOOD = RIGHT, ANNOUNCED


class Fault(Exception):
    def __init__(self, outcome, detail):
        super().__init__(detail)
        self.outcome = outcome


def describe(response):
    error = response["error"]
    return (f"{error.get('name', error['code'])}: {error['message']}\n"
            f"{error.get('traceback', '')[-600:]}{response.get('stderr', '')[-600:]}").strip()


def succeeded(response):
    if not response["ok"]:
        raise Fault(CRASH if response["error"]["code"] == "kernel_died" else ERROR,
                    describe(response))
    return response
