"""Two judges of a glTF file that are not Blender: the Khronos validator, and three.js."""

import json
import os
import queue
import subprocess
import tempfile
import threading
from collections.abc import Sequence
from functools import partial
from http.server import SimpleHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import numpy as np

VALIDATE = """
const fs = require("fs"), path = require("path"), [validator, file] = process.argv.slice(1);
const read = name => new Uint8Array(fs.readFileSync(name));
const beside = async uri => read(path.join(path.dirname(file), decodeURIComponent(uri)));
require(validator).validateBytes(read(file), {externalResourceFunction: beside})
    .then(report => console.log(JSON.stringify(report.issues)));
"""
# It posts each camera's picture in linear light, under one sun and with no shadows.
PAGE = """<!doctype html>
<script type="importmap">
{"imports": {"three": "/node_modules/three/build/three.module.js"}}
</script>
<script type="module">
import * as THREE from "three";
import {GLTFLoader} from "/node_modules/three/examples/jsm/loaders/GLTFLoader.js";
const {file, width, height, sun, strength} = ORDER;
const post = (path, body) => fetch(path, {method: "POST", body});
console.error = (...words) => post("/error", words.join(" "));
try {
  const {scene, cameras} = await new GLTFLoader().loadAsync(encodeURIComponent(file));
  scene.traverse(node => {
    if (node.isLight) node.visible = false;
    for (const map of Object.values(node.material ?? {})) if (map?.isTexture) map.anisotropy = 16;
  });
  const light = new THREE.DirectionalLight(0xffffff, strength);
  light.position.set(sun[0], sun[2], -sun[1]);
  scene.add(light);
  const renderer = new THREE.WebGLRenderer(), pictures = [];
  const target = new THREE.WebGLRenderTarget(width, height, {type: THREE.FloatType});
  renderer.setRenderTarget(target);
  for (const camera of cameras.sort((a, b) => a.name.localeCompare(b.name))) {
    renderer.render(scene, camera);
    pictures.push(new Float32Array(width * height * 4));
    renderer.readRenderTargetPixels(target, 0, 0, width, height, pictures.at(-1));
  }
  post("/pictures", new Blob(pictures));
} catch (error) {
  console.error(error);
}
</script>
"""
CHROMIUM_FLAGS = """--headless --use-angle=swiftshader --enable-unsafe-swiftshader --disable-quic
--no-first-run --disable-background-networking --disable-component-update --disable-sync"""
TIMEOUT_SECONDS = 600


def validate(file: Path, validator: Path) -> dict[str, Any]:
    command = ["node", "-e", VALIDATE, str(validator), str(file)]
    return dict(json.loads(subprocess.check_output(command)))


def show_in_three(
    file: Path, size: tuple[int, int], sun: Sequence[float], strength: float, chromium: str
) -> np.ndarray:
    """Cameras x H x W x RGB, from the bottom row up. three.js must be installed beside the file.

    `sun` points at the light, in Blender's axes.
    """
    posts: queue.SimpleQueue[tuple[str, bytes]] = queue.SimpleQueue()

    class Handler(SimpleHTTPRequestHandler):
        def do_POST(self) -> None:
            posts.put((self.path, self.rfile.read(int(self.headers["Content-Length"]))))
            self.send_response(204)
            self.end_headers()

        def log_message(self, *_: object) -> None:
            """There would be a line for each file."""

    width, height = size
    order = {"file": file.name, "width": width, "height": height}
    order |= {"sun": list(sun), "strength": strength}
    (file.parent / "index.html").write_text(PAGE.replace("ORDER", json.dumps(order)), "utf-8")
    handler = partial(Handler, directory=str(file.parent))
    with (
        ThreadingHTTPServer(("127.0.0.1", 0), handler) as server,
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as profile,
    ):
        threading.Thread(target=server.serve_forever, daemon=True).start()
        flags = [*CHROMIUM_FLAGS.split(), f"--user-data-dir={profile}"]
        flags += ["--no-sandbox"] * (hasattr(os, "geteuid") and os.geteuid() == 0)
        address = f"http://127.0.0.1:{server.server_port}/"
        with subprocess.Popen([chromium, *flags, address], stderr=subprocess.DEVNULL) as browser:
            try:
                path, body = posts.get(timeout=TIMEOUT_SECONDS)
            finally:
                browser.terminate()
                server.shutdown()
    if path == "/error":
        raise RuntimeError(f"three.js: {body.decode()}")
    return np.frombuffer(body, np.float32).reshape(-1, height, width, 4)[..., :3]
