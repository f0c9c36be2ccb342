"""A model that leaves traces of where it ran. Workers must be able to import this module."""

import os
import uuid
from contextlib import suppress


class Spy:
    def __init__(self, arrivals=None, calls=None, dies_once=None, among=()):
        self.arrivals, self.calls, self.dies_once, self.among = arrivals, calls, dies_once, among

    def __setstate__(self, state):
        vars(self).update(state)
        if self.arrivals:
            (self.arrivals / f"{os.getpid()}-{uuid.uuid4()}").touch()

    def fit(self, X, y):
        return self

    def predict(self, X):
        if self.calls:
            (self.calls / str(os.getpid())).touch()
        if os.getpid() in self.among:
            with suppress(FileExistsError):
                with self.dies_once.open("x") as mark:
                    mark.write(str(os.getpid()))
                os._exit(1)
        return 2 * X.a + X.b
