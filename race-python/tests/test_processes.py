"""Forks, threads, exits and signals."""

import glob
import signal

import pytest
from support import damage, field, finish, layout, start, write_trades

import racelog


def texts(*paths: str) -> list[str]:
    return sorted(entry.text or "" for entry in racelog.Log(*paths).read())


@pytest.mark.parametrize("ending", ["pass", "os._exit(0)"])
def test_all_that_threads_have_logged_survives_an_exit_without_a_close(ending: str) -> None:
    program = f"""
        logger = racelog.Logger("entries", queue_size="16K")
        logging.basicConfig(handlers=[racelog.Handler("statements")], format="%(message)s")

        def work(thread):
            for number in range(500):
                logger.append("count", f"{{thread}} {{number}}")
                logging.warning("%d %d", thread, number)

        def chatter(other):
            while True:
                other.append(0, "more")

        threading.Thread(target=chatter, args=[racelog.Logger("chatter", queue_size="4K")], daemon=True).start()
        threading.Thread(target=lambda: list(racelog.Log("entries").follow()), daemon=True).start()
        threads = [threading.Thread(target=work, args=[thread]) for thread in range(8)]
        [thread.start() for thread in threads]
        [thread.join() for thread in threads]
        {ending}
    """
    finish(start(program))
    assert texts("entries") == texts("statements") == sorted(f"{thread} {number}" for thread in range(8) for number in range(500))


@pytest.mark.parametrize("method", ["fork", "spawn"])
def test_each_process_of_a_pool_gets_a_log_of_its_own(method: str) -> None:
    program = f"""
        import multiprocessing, warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        logging.basicConfig(handlers=[racelog.Handler("app", queue_size="64K")], format="%(message)s")

        def work(number):
            logging.warning("child %d", number)

        def chatter():
            for _ in range(1000):
                logging.warning("parent")

        if __name__ == "__main__":
            thread = threading.Thread(target=chatter)
            thread.start()
            for _ in range(2):
                with multiprocessing.get_context("{method}").Pool(3) as pool:
                    pool.map(work, range(50))
            thread.join()
    """
    finish(start(program))
    assert 2 <= len(glob.glob("app*")) <= 4
    # A pool ends by killing its workers, and one may be making its log just then.
    logs = [path for path in glob.glob("app*") if glob.glob(f"{path}/race_*.log")]
    assert texts(*logs) == sorted(2 * [f"child {number}" for number in range(50)] + 1000 * ["parent"])


def test_a_child_is_refused_what_belongs_to_its_parent_and_harms_none_of_it() -> None:
    write_trades("trades", 40_000)
    program = """
        import warnings
        warnings.simplefilter("ignore", DeprecationWarning)
        logger, trades = racelog.Logger("log"), racelog.Log("trades").read(type="trade")
        reading = iter(trades)
        [next(reading) for _ in range(25_000)]
        logger.append("note", "before")
        if os.fork() == 0:
            for call in lambda: logger.append("note", ""), lambda: logger.append("new", ""), logger.sync, lambda: list(reading):
                try:
                    call()
                except racelog.ForkedError:
                    print("refused")
            logger.close()
            del reading
            print(len(list(trades)))
            sys.exit()
        assert os.wait()[1] == 0
        logger.append("note", f"then {len(list(reading))}")
    """
    assert finish(start(program)) == 4 * "refused\n" + "40000\n"
    assert texts("log") == ["before", "then 15000"]


def test_ctrl_c_ends_a_follower() -> None:
    write_trades("log", 1)
    program = """
        import signal
        signal.signal(signal.SIGINT, signal.default_int_handler)
        try:
            for entry in racelog.Log("log").follow(type="note"):
                print(entry.text, flush=True)
        except KeyboardInterrupt:
            print("interrupted")
    """
    process = start(program)
    assert process.stdout and process.stdout.readline() == "note 0\n"
    process.send_signal(signal.SIGINT)
    assert finish(process) == "interrupted\n"


@pytest.mark.parametrize("take", ["list", "polars.DataFrame", "pyarrow.table"])
def test_ctrl_c_ends_a_long_search_while_other_threads_run(take: str) -> None:
    # Rendering these takes many seconds, and none matches. The signal comes from a thread that needs the GIL.
    with racelog.Logger("log") as logger:
        logger.declare(1, layout("wide", 8000, field("numbers", "f64", 0, count=1000)))
        for _ in range(1000):
            logger.append(1, b"1.2345e6" * 1000)
    program = f"""
        import signal, time, polars, pyarrow
        signal.signal(signal.SIGINT, signal.default_int_handler)
        entries = racelog.Log(*200 * ["log"]).read(grep="[0-9] [a-z]{{3}}")

        def read_bytes():
            with open("/proc/self/io") as counters:
                return int(counters.readline().split()[1])

        def interrupt():
            while read_bytes() < before + 8e6:
                time.sleep(0.01)
            signal.raise_signal(signal.SIGINT)

        before = read_bytes()
        try:
            threading.Thread(target=interrupt).start()
            {take}(entries)
        except KeyboardInterrupt:
            print("early" if read_bytes() - before < 100 * 8e6 else "late")
    """
    assert finish(start(program)) == "early\n"


def test_an_exit_from_within_a_stream_is_not_taken_for_an_error_of_arrow() -> None:
    write_trades("log", 30)
    damage("log", b"note 10")
    program = """
        import pyarrow
        try:
            pyarrow.table(racelog.Log("log").read(on_gap=lambda gap: sys.exit(0)))
        except Exception:
            pass
        os.getpid()  # As with a signal, Python notices it after the next call.
        print("goes on")
    """
    assert finish(start(program)) == ""
