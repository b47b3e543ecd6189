"""A real guard's HTTP, served by this thread's own Django, so that a test can move the console's clock."""

import time
from http.server import BaseHTTPRequestHandler, HTTPServer

from django.test import Client


class Relay(HTTPServer):
    timeout = 0.02

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.bodies = []

    def serve_until(self, condition, what, seconds=90):
        deadline = time.monotonic() + seconds
        while not (value := condition()):
            assert time.monotonic() < deadline, f"gave up waiting for {what}"
            self.handle_request()
        return value


class _Handler(BaseHTTPRequestHandler):
    def do_POST(self):
        body = self.rfile.read(int(self.headers["content-length"]))
        self.server.bodies.append(body)
        headers = {"Authorization": self.headers["authorization"]}
        answer = Client().post(self.path, body, content_type="application/json", headers=headers)
        self.send_response(answer.status_code)
        self.end_headers()
        self.wfile.write(answer.content)

    def log_message(self, *args):
        pass
