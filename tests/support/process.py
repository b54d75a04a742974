"""A program on a loopback port that can be killed and started again."""

import socket
import time


class Restartable:
    port, process = None, None

    def launch(self):
        """Returns the new process."""
        raise NotImplementedError

    def why_it_ended(self):
        return f"it ended with status {self.process.returncode}"

    def start(self):
        self.process = self.launch()
        while self.process.poll() is None:
            with socket.socket() as probe:
                if probe.connect_ex(("127.0.0.1", self.port)) == 0:
                    return self
            time.sleep(0.05)
        raise AssertionError(self.why_it_ended())

    def kill(self):
        self.process.kill()
        self.process.wait()

    def __enter__(self):
        return self.start()

    def __exit__(self, *_):
        self.kill()
