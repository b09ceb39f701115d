"""Builds, shows and tests Matsmith. Needs only Python: each command sets up what it uses."""

import argparse
import os
import subprocess
import sys
import tempfile
from concurrent.futures import Future, ThreadPoolExecutor
from pathlib import Path

from buildlib import environments, package, system, wine
from buildlib.shell import ROOT, run

# The longest work starts first and each folder's tests are in two parts, so the lanes end together.
LANES = 3
APART = {
    "backend": ("batch", "evaluation", "full_size", "installed", "refining", "training"),
    "addon": ("bake", "set_up", "systems", "window"),
}
TREE_TESTS = ("placement", "displace", "repeat", "layers")
# The other versions of bpy run one test of each node group and each use of an API that changes.
ONE_OF_EACH = (
    "ngon or cylinder or renamed or weighted or each_face or joined or armature "
    "or (empty and node) or (hip_roof and 22) or (set_material and new) or normals_turn "
    "or variant_becomes or (covers and (base or paint)) or default_cube "
    "or (three_layers and CYCLES)"
)


def build_zip(_: argparse.Namespace) -> None:
    print(*package.build_repository(), sep="\n")


def demo(options: argparse.Namespace) -> None:
    worker, blender = environments.worker_command(environments.backend()), environments.bpy()
    out = options.out or Path(tempfile.mkdtemp(prefix="demo-", dir=package.dist()))
    blend, render = out.resolve() / "demo.blend", out.resolve() / "demo.png"
    arguments = ["--model", options.model, "--bake", 4096, "--out", blend, "--render", render]
    arguments += ["--", options.prompt]
    with tempfile.TemporaryDirectory() as profile:
        variables = {"MATSMITH_WORKER": worker, "BLENDER_USER_RESOURCES": profile}
        run(blender, "-m", "buildlib.demo", package.build_zip(), *arguments, **variables)
    print(f"Saved {blend}\nRendered {render}")


def test_windows(*arguments: str, needed: bool, **variables: str) -> None:
    if not (obstacle := wine.obstacle()):
        wine.pytest("-q", "--durations=4", "tests/windows", *arguments, **variables)
    elif needed:
        sys.exit(obstacle)
    else:
        print(f"Skipped: {obstacle}")


def test(options: argparse.Namespace) -> None:
    if options.windows:
        test_windows(needed=True)
        return
    backend = environments.backend()
    variables = environments.test_tools(backend) | environments.local_wheels()
    variables["MATSMITH_WORKER"] = environments.worker_command(backend)
    variables["OMP_NUM_THREADS"] = threads = str(max((os.cpu_count() or 1) // 2, 1))
    run(backend, "-m", "ruff", "check")
    run(backend, "-m", "ruff", "format", "--check")

    def pytest(python: Path, *paths: str) -> None:
        run(python, "-m", "pytest", "-q", "--durations=8", *paths, **variables)

    def check_types() -> None:
        run(backend, "-m", "mypy")
        run(backend.with_name("lint-imports"))

    with ThreadPoolExecutor(LANES) as pool:

        def in_two_parts(python: Path, folder: str) -> list[Future[None]]:
            apart = _files(folder, APART[folder])
            rest = [f"tests/{folder}", *(f"--ignore={path}" for path in apart)]
            return [pool.submit(pytest, python, *paths) for paths in (rest, apart)]

        # The backend's tests run while the Blenders are set up.
        parts = in_two_parts(backend, "backend")
        bpy, blender = environments.bpy(), system.windowed_blender()
        variables = variables | {"MATSMITH_BLENDER": blender or ""}
        others = [environments.bpy(version) for version in environments.OTHER_BPYS]
        for platform in package.PLATFORMS:  # Before two lanes ask for one at once.
            package.uv_wheel(platform)
        in_ci = bool(os.environ.get("CI"))
        trees = [*_files("addon", TREE_TESTS), "-k", ONE_OF_EACH]
        parts += [
            *in_two_parts(bpy, "addon"),
            pool.submit(check_types),
            pool.submit(test_windows, "-m", "not long", needed=in_ci, OMP_NUM_THREADS=threads),
            *(pool.submit(pytest, other, *trees) for other in others),
        ]
        for part in parts:
            part.result()


def _files(folder: str, names: tuple[str, ...]) -> list[str]:
    return [f"tests/{folder}/test_{name}.py" for name in names]


def gpu(options: argparse.Namespace) -> None:
    python = Path(sys.executable) if options.here else environments.backend()
    path = os.pathsep.join(filter(None, [str(ROOT / "backend"), os.environ.get("PYTHONPATH")]))
    run(python, "-m", "pytest", "tests/gpu", PYTHONPATH=path)
    run(python, "-m", "benchmarks.speed", PYTHONPATH=path)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.set_defaults(action=build_zip)
    commands = parser.add_subparsers()
    commands.add_parser(
        "zip", help="build the add-on's zips and their index into dist/ (the default)"
    )
    show = commands.add_parser("demo", help="make a .blend and a render through the real add-on")
    show.add_argument("prompt", nargs="?", default="red brick wall")
    show.add_argument("--model", default="starter")
    show.add_argument("--out", type=Path, help="a folder (default: a new one in dist/)")
    show.set_defaults(action=demo)
    suite = commands.add_parser("test", help="run the linters and all tests")
    suite.add_argument("--windows", action="store_true", help="only the whole run under Wine")
    suite.set_defaults(action=test)
    card = commands.add_parser("gpu", help="run the GPU tests and the benchmark")
    card.add_argument("--here", action="store_true", help="use this Python's own packages")
    card.set_defaults(action=gpu)
    options = parser.parse_args()
    try:
        options.action(options)
    except subprocess.CalledProcessError as error:
        sys.exit(error.returncode)


if __name__ == "__main__":
    if sys.version_info < (3, 14):  # noqa: UP036
        sys.exit("build.py needs Python 3.14 or later.")
    main()
