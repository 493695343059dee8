# SPDX-License-Identifier: GPL-2.0
"""Q counter sets: who owns each, what names it, and the events that tests put there."""

import time
from collections import Counter
from types import SimpleNamespace

from firmware import BAD_RESOURCE, OVER_LIMIT, Refused

SHARED_UID = 0xFFFF
MOST_EVENTS_AT_ONCE = 10 ** 8
CONTEXTS = ("QP", "RQ", "DCT")


class Sets:
    """A part of the model. self.uid is that of the command in hand; the kernel's is 0."""

    def on_alloc_q_counter(self, request, response):
        if len(self.objects["Q_COUNTER"]) >= min(self.settings["counter_sets"],
                                                 self.settings["max_qp_cnt"] or 255):
            raise Refused(OVER_LIMIT)
        values = Counter(rx_write_requests=7 * (self.flaw == "new-set"))
        response["counter_set_id"] = self.create("Q_COUNTER", +values)
        self.set_owners[response["counter_set_id"]] = self.uid

    def is_kernels(self, number):
        return self.set_owners.get(number) in (0, SHARED_UID)

    def on_dealloc_q_counter(self, request, response):
        number = request["counter_set_id"]
        if not self.uid and number in self.set_owners and not self.is_kernels(number):
            self.refuse(f"the kernel frees set {number}, which is a program's")

        for kind in CONTEXTS:
            for name, context in self.objects[kind].items():
                if context.set != number or context.is_dangling:
                    continue
                if self.is_kernels(number):
                    self.violation(f"set {number} is freed while {kind} {name} names it")
                elif self.settings["guards_sets"]:
                    raise Refused(BAD_RESOURCE)
                context.is_dangling = True
        self.remove("Q_COUNTER", number)
        self.last_read.pop(number, None)
        del self.times_read[number]
        del self.set_owners[number]

    def on_query_q_counter(self, request, response):
        self.control_streams()
        if self.layouts.has(request.name, "other_vport") and request["other_vport"]:
            if request["vport_number"] or not request["aggregate"]:
                self.refuse("only the aggregate of the host's function can be read")
            response.update(self.host_function)
            return

        values = self.find("Q_COUNTER", request["counter_set_id"])
        response.update(values)
        self.last_read[request["counter_set_id"]] = values.copy()
        self.times_read[request["counter_set_id"]] += 1
        if qp := self.breaks_after_reading.pop(request["counter_set_id"], None):
            self.control_break_qp(qp)
        if request["clear"]:
            values.clear()

    def on_query_vport_counter(self, request, response):
        self.control_streams()
        response["received_ib_unicast.packets"] = self.port_packets * (self.flaw != "pace")
        response["transmitted_ib_unicast.packets"] = self.port_packets   # the answers

    def name_set(self, context, number):
        """A program may ask for anything, and gets its own sets and the shared ones."""
        if number and not self.uid:
            self.find("Q_COUNTER", number)
        elif number and self.set_owners.get(number) not in (self.uid, SHARED_UID):
            raise Refused(BAD_RESOURCE)
        elif number and context.is_devx and self.flaw == "devx-set" and self.is_kernels(number):
            raise Refused(BAD_RESOURCE)
        context.set, context.is_dangling = number, False

    def set_id_of(self, qp):
        """A raw-packet QP must have no send queue, so that it bears its RQ's number."""
        return {**self.objects["DCT"], **self.objects["QP"], **self.objects["RQ"]}[qp].set

    def set_of(self, qp):
        """Set 0, and one that has been freed, count nowhere."""
        return self.objects["Q_COUNTER"].get(self.set_id_of(qp), Counter())

    def control_set_of(self, qp):
        return self.set_id_of(qp)

    def control_is_read(self, qp):
        """Whether the driver has seen the present values of the QP's set."""
        return self.last_read.get(self.set_id_of(qp)) == self.set_of(qp)

    def control_times_read(self, qp):
        return self.times_read[self.set_id_of(qp)]

    def control_event(self, field, count=1, qp=None):
        """Count in the set that the QP's context names, or with no QP in a port-wide field."""
        if qp is not None:
            self.layouts.locate("query_q_counter_out", field)
            self.port_packets += count
        (self.port_wide if qp is None else self.set_of(qp))[field] += count

    def control_cancel(self, qp, count):
        """So many posted receives are flushed."""
        self.set_of(qp).update(resp_cqe_error=count, resp_cqe_flush_error=count)

    def control_stream(self, field, count, rate, qp, batch=1):
        """So many events come from now on, at so many a second. The set shows whole batches."""
        self.layouts.locate("query_q_counter_out", field)
        self.streams.append(SimpleNamespace(field=field, count=count, rate=rate, qp=qp, batch=batch,
                                            done=0, shown=0, began=time.monotonic()))

    def control_streams(self):
        """Bring them up to now, and count those that go on."""
        self.streams = [stream for stream in self.streams if stream.qp in self.objects["QP"]]
        for stream in self.streams:
            due = min(stream.count, int((time.monotonic() - stream.began) * stream.rate))
            shown = due if due == stream.count else due - due % stream.batch
            self.port_packets += due - stream.done
            self.set_of(stream.qp)[stream.field] += shown - stream.shown
            stream.done, stream.shown = due, shown
        self.streams = [stream for stream in self.streams if stream.done < stream.count]
        return len(self.streams)

    def control_event_everywhere(self, count):
        """Count for each context in a set of the kernel's. Wrap no faster than hardware can."""
        total = 0
        for number in [context.set for kind in CONTEXTS for context in self.objects[kind].values()
                       if self.is_kernels(context.set) and not context.is_dangling]:
            values = self.objects["Q_COUNTER"][number]
            seen = self.last_read.get(number, Counter())["out_of_buffer"]
            after = values["out_of_buffer"] + count
            if after >> 32 == seen >> 32 or after - seen <= MOST_EVENTS_AT_ONCE:
                values["out_of_buffer"] = after
                total += count
        return {"out_of_buffer": total}

    def control_restart(self):
        """Every set and flow counter starts from zero, as after a reset of the firmware."""
        for values in self.objects["Q_COUNTER"].values():
            values.clear()
        for values in self.objects["FLOW_COUNTER"].values():
            values.update(packets=0, octets=0)

    def control_preset(self, field, value, qp=None):
        self.control_event(field, 0, qp)
        (self.port_wide if qp is None else self.set_of(qp))[field] = value

    def control_preset_host(self, values):
        """The sum of the sets of the function behind vport 0."""
        self.host_function = values
