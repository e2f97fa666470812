"""A headless Chromium, driven through the DevTools protocol on a pair of pipes."""

import base64
import json
import os
import select
import shutil
import subprocess

PROGRAM = shutil.which("chromium") or shutil.which("chromium-browser")
_FLAGS = (
    "--headless --no-sandbox --disable-gpu --disable-dev-shm-usage --remote-debugging-pipe "
    "--disable-background-networking --disable-component-update --no-first-run --hide-scrollbars"
)
_PATIENCE = 60


class Browser:
    """One tab. `problems` collects its errors, and `requests` every address that it asked for."""

    def __init__(self, profile):
        commands, self._send = os.pipe()
        self._receive, replies = os.pipe()
        # Chromium reads descriptor 3 and writes descriptor 4.
        shell = 'exec "$@" 3<&0 4>&1 </dev/null >/dev/null'
        arguments = [PROGRAM, *_FLAGS.split(), f"--user-data-dir={profile}", "about:blank"]
        self._process = subprocess.Popen(
            ["sh", "-c", shell, "sh", *arguments],
            stdin=commands,
            stdout=replies,
            stderr=subprocess.DEVNULL,
        )
        os.close(commands)
        os.close(replies)
        self._buffer, self._count, self._session, self._loaded = b"", 0, {}, False
        self.problems, self.requests, self._download = [], [], {}
        tab = self._call("Target.createTarget", url="about:blank")["targetId"]
        self._session = self._call("Target.attachToTarget", targetId=tab, flatten=True)
        for domain in ("Page", "Runtime", "Log", "Network"):
            self._call(f"{domain}.enable")
        self._call("Emulation.setFocusEmulationEnabled", enabled=True)
        self.resize(1240)

    def medium(self, name):
        """Lay the page out for "print" or "screen"."""
        self._call("Emulation.setEmulatedMedia", media=name)

    def resize(self, width):
        size = {"width": width, "height": 900, "deviceScaleFactor": 1, "mobile": False}
        self._call("Emulation.setDeviceMetricsOverride", **size)

    def open(self, path):
        self._load("Page.navigate", url=path.resolve().as_uri())

    def leave(self):
        self._load("Page.navigate", url="about:blank")

    def back(self):
        history = self._call("Page.getNavigationHistory")
        earlier = history["entries"][history["currentIndex"] - 1]
        self._load("Page.navigateToHistoryEntry", entryId=earlier["id"])

    def download(self, selector, folder):
        """Click an element, and return the name and the content of the file that it saves."""
        place = {"downloadPath": str(folder), "eventsEnabled": True}
        self._call("Browser.setDownloadBehavior", behavior="allowAndName", **place)
        self._download = {}
        self.click(selector)
        while self._download.get("state") != "completed":
            self._read()
        return self._download["suggestedFilename"], (folder / self._download["guid"]).read_bytes()

    def click(self, selector):
        self.run(f"document.querySelector({json.dumps(selector)}).click()")

    def copy(self, selector):
        """Click an element, wait until the page says that it has copied, and return the text."""
        self.run("document.getElementById('exported').textContent = ''")
        self.click(selector)
        said = self.run("""new Promise(function wait(done) {
            const text = document.getElementById('exported').textContent;
            text ? done(text) : setTimeout(wait, 10, done);
        })""")
        assert said == "Copied."
        self._call("Browser.grantPermissions", permissions=["clipboardReadWrite"])
        text = self.run("navigator.clipboard.readText()")
        self._call("Browser.resetPermissions")
        return text

    def _load(self, method, **parameters):
        self.run("0")
        self.problems, self.requests, self._loaded = [], [], False
        self._call(method, **parameters)
        while not self._loaded:
            self._read()

    def run(self, script):
        """Return the value of a JavaScript expression, run as if the reader had just clicked."""
        manner = {"returnByValue": True, "awaitPromise": True, "userGesture": True}
        reply = self._call("Runtime.evaluate", expression=script, **manner)
        assert "exceptionDetails" not in reply, reply
        return reply["result"].get("value")

    def screenshot(self, top, height):
        clip = {"x": 0, "y": top, "width": self.run("innerWidth"), "height": height, "scale": 1}
        reply = self._call("Page.captureScreenshot", clip=clip, captureBeyondViewport=True)
        return base64.b64decode(reply["data"])

    def close(self):
        # Chromium leaves when its pipe closes.
        os.close(self._send)
        try:
            self._process.wait(10)
        finally:
            self._process.kill()
            os.close(self._receive)

    def _call(self, method, **parameters):
        self._count += 1
        message = {"id": self._count, "method": method, "params": parameters} | self._session
        os.write(self._send, json.dumps(message).encode() + b"\0")
        while (reply := self._read()).get("id") != self._count:
            pass
        assert "error" not in reply, reply
        return reply["result"]

    def _read(self):
        while b"\0" not in self._buffer:
            assert select.select([self._receive], [], [], _PATIENCE)[0], "Chromium does not answer"
            more = os.read(self._receive, 1 << 20)
            assert more, "Chromium has stopped"
            self._buffer += more
        text, self._buffer = self._buffer.split(b"\0", 1)
        message = json.loads(text)
        event, details = message.get("method"), message.get("params")
        self._loaded |= event == "Page.loadEventFired"
        if event in ("Runtime.exceptionThrown", "Log.entryAdded"):
            self.problems.append(details)
        if event in ("Browser.downloadWillBegin", "Browser.downloadProgress"):
            self._download |= details
        if event == "Network.requestWillBeSent":
            self.requests.append(details["request"]["url"][:200])
        return message
