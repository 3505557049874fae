"""Writes shop.race and db.race: half an hour of a web shop, in which something goes wrong. docs/incident.md finds out what."""

import datetime
import logging
import random

import racelog

START = datetime.datetime(2026, 3, 1, 13, 50, tzinfo=datetime.UTC)
DEPLOY, ROLLBACK, END = 12 * 60, 21 * 60, 30 * 60
TIMEOUT_MS = 2000

dice = random.Random(1)
now = START


def stamp(record: logging.LogRecord) -> bool:
    """Gives a record the story's time."""
    record.created = now.timestamp()
    return True


logging.basicConfig(handlers=[racelog.Handler("shop.race")], format="%(message)s", level=logging.INFO)
shop = logging.getLogger("shop")
shop.addFilter(stamp)

with racelog.Logger("db.race") as db:
    db.put("setting", "pool_size", {"value": 50, "by": "install"}, time=now)
    db.put("setting", "timeout_ms", {"value": TIMEOUT_MS, "by": "install"}, time=now)
    for tick in range(5 * END):
        second = tick / 5
        now = START + datetime.timedelta(seconds=second)
        if second in (DEPLOY, ROLLBACK):
            size, who = (5, "deploy 812") if second == DEPLOY else (50, "rollback")
            db.put("setting", "pool_size", {"value": size, "by": who}, time=now)
        backlog = min(second - DEPLOY, 150) if DEPLOY <= second < ROLLBACK else 0
        if tick % 150 == 0:
            db.append("pool", {"level": "warning" if backlog > 50 else "info", "waiting": int(backlog / 3)}, time=now)
        path = dice.choice(["/", "/search", "/checkout"])
        ms = round((20 + 40 * dice.random()) * (1 + backlog / 3 if path == "/checkout" else 1))
        if ms < TIMEOUT_MS:
            shop.info("served", extra={"path": path, "ms": ms})
        else:
            shop.error("no connection to the database", extra={"path": path, "ms": TIMEOUT_MS})
