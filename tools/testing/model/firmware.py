# SPDX-License-Identifier: GPL-2.0
"""What every model has: a command log, faults on request, and strictness.

A method whose name starts with control_ can be called by a test in the guest.
"""

import random
from collections import Counter
from dataclasses import dataclass

INTERNAL_ERROR, BAD_PARAMETER, BAD_RESOURCE, OVER_LIMIT = 1, 3, 5, 8


class Refused(Exception):
    """Ends a command with a status."""


@dataclass
class Fault:
    """Strikes the nth from now of some commands, or of all, and so many times in a row."""

    commands: list | None = None
    nth: int = 1
    times: int = 1
    seconds: float = 0
    status: int = 0
    only_report: bool = False   # the command takes effect all the same
    only_answer: bool = False   # it takes effect at once, and the delay comes afterwards
    hit: str | None = None

    def strikes(self, name):
        if self.commands is not None and name not in self.commands:
            return False
        self.nth -= 1
        if not 0 >= self.nth > -self.times:
            return False
        self.hit = name
        return True


@dataclass
class RandomFault(Fault):
    """Strikes a share of the commands, for as long as it stays."""

    share: float = 0
    seed: int = 0

    def __post_init__(self):
        self.random = random.Random(self.seed)

    def strikes(self, name):
        if self.commands is not None and name not in self.commands:
            return False
        struck = self.random.random() < self.share
        self.hit = name if struck else self.hit
        return struck


class Firmware:
    defaults = {}
    # The kernel sends these all the time. They are not logged, and a fault must name them.
    periodic = ()

    def __init__(self, scheduler):
        self.scheduler = scheduler
        self.pci = None
        self.settings = dict(self.defaults)
        self.log = []
        self.faults = []
        self.violations = []

    def refuse(self, text):
        self.violation(text)
        raise Refused(BAD_RESOURCE)

    def violation(self, text):
        self.violations.append(text)

    def run(self, name, execute, complete):
        """Log a command, and call complete(status) now or after its delay."""
        is_periodic = name in self.periodic
        self.log += [name] * (not is_periodic)
        hits = [fault for fault in self.faults
                if (fault.commands or not is_periodic) and fault.strikes(name)]
        status = max((fault.status for fault in hits), default=0)

        def take_effect():
            try:
                if not status or all(fault.only_report for fault in hits):
                    execute()
            except Refused as refusal:
                return refusal.args[0]
            return status

        early = take_effect() if any(fault.only_answer for fault in hits) else None

        def finish(held=None):
            complete(take_effect() if early is None else early)

        if delay := sum(fault.seconds for fault in hits):
            self.scheduler.enter(delay, 0, finish, kwargs={"held": name})
        else:
            finish()

    def control_configure(self, **settings):
        """Capabilities and pool sizes for the next probe; the rest go back to default."""
        if unknown := settings.keys() - self.defaults.keys():
            raise KeyError(f"unknown settings: {sorted(unknown)}")
        self.settings = {**self.defaults, **settings}

    def control_fail(self, status=INTERNAL_ERROR, **fault):
        self.faults.append(Fault(status=status, **fault))

    def control_delay(self, seconds, **fault):
        self.faults.append(Fault(seconds=seconds, **fault))

    def control_disturb(self, **fault):
        self.faults.append(RandomFault(**fault))

    def control_heal(self):
        """Drop all faults, end their delays, and name the commands that they have hit."""
        faults, self.faults = self.faults, []
        for event in self.scheduler.queue:
            self.scheduler.cancel(event)
            event.action()
        return [fault.hit for fault in faults if fault.hit]

    def control_held(self):
        """Count the commands that are being delayed now."""
        return Counter(event.kwargs["held"] for event in self.scheduler.queue)

    def control_commands(self):
        """Count the commands since the last call."""
        log, self.log = self.log, []
        return Counter(log)

    def control_violations(self):
        """Hand over what the driver has done wrong. What nobody takes fails the run."""
        violations, self.violations = self.violations, []
        return violations
