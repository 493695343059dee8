# SPDX-License-Identifier: GPL-2.0
"""What every model has: a command log, faults on request, and strictness.

A method whose name starts with control_ can be called by a test in the guest.
"""

from collections import Counter


class Refused(Exception):
    """Ends a command with a status."""


class Firmware:
    defaults = {}
    failure_status = 1

    def __init__(self, scheduler):
        self.scheduler = scheduler
        self.pci = None
        self.settings = dict(self.defaults)
        self.log = []
        self.faults = []
        self.violations = []

    def violation(self, text):
        self.violations.append(text)

    def run(self, name, execute, complete):
        """Log a command, and call complete(status) now or after its delay."""
        self.log.append(name)
        status, delay = 0, 0
        for fault in self.faults:
            if fault["commands"] is None or name in fault["commands"]:
                fault["nth"] -= 1
                if 0 >= fault["nth"] > -fault["times"]:
                    status, delay = status or fault["status"], delay + fault["seconds"]
                    fault["hit"] = name

        def finish():
            try:
                if status:
                    raise Refused(status)
                execute()
                complete(0)
            except Refused as refusal:
                complete(refusal.args[0])

        if delay:
            self.scheduler.enter(delay, 0, finish)
        else:
            finish()

    def control_configure(self, **settings):
        """Capabilities and pool sizes for the next probe; the rest go back to default."""
        if unknown := settings.keys() - self.defaults.keys():
            raise KeyError(f"unknown settings: {sorted(unknown)}")
        self.settings = {**self.defaults, **settings}

    def control_fail(self, commands=None, nth=1, times=1, status=None):
        """Refuse the nth from now of these commands, or of all, and so many in a row."""
        self.faults.append({"commands": commands, "nth": nth, "times": times, "seconds": 0,
                            "status": status or self.failure_status})

    def control_delay(self, seconds, commands=None, nth=1, times=1):
        self.faults.append({"commands": commands, "nth": nth, "times": times,
                            "seconds": seconds, "status": 0})

    def control_heal(self):
        """Drop all faults, and name the commands that they have hit."""
        faults, self.faults = self.faults, []
        return [fault["hit"] for fault in faults if "hit" in fault]

    def control_commands(self):
        """Count the commands since the last call."""
        log, self.log = self.log, []
        return Counter(log)

    def control_violations(self):
        """Hand over what the driver has done wrong. What nobody takes fails the run."""
        violations, self.violations = self.violations, []
        return violations
