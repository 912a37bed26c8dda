"""Says "ready" once a thread waits, and works when it reads a line."""

import sys
import threading
import time


def wait_for_event(event):
    event.wait()


def nap():
    time.sleep(0.2)


def work():
    end = time.thread_time() + 0.2
    while time.thread_time() < end:
        sum(range(10000))


def open_own_source():
    with open(__file__, "rb"):
        pass


done = threading.Event()
threading.Thread(target=wait_for_event, args=(done,)).start()
print("ready", flush=True)
sys.stdin.readline()
nap()
work()
done.set()
open_own_source()
