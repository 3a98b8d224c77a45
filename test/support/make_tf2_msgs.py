"""Generate tf2_msgs/TFMessage into this environment, whose ROS wheels lack it.

The wheels hold rosidl's generators and headers but not ament_cmake, so this calls the generators
and the compilers itself. It needs gcc, g++ and Python's headers.
"""

import contextlib
import io
import json
import shutil
import subprocess
import sys
import sysconfig
import tempfile
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path

PACKAGE = "tf2_msgs"
PREFIX = Path(sys.prefix)
USED = ("builtin_interfaces", "std_msgs", "geometry_msgs")
SUPPORTS = ["rosidl_typesupport_fastrtps_c", "rosidl_typesupport_introspection_c"]
# Each generator's function, and what it takes after its file of arguments.
GENERATORS = {
    "rosidl_generator_type_description": ("generate_type_hash",),
    "rosidl_generator_c": ("generate_c",),
    "rosidl_typesupport_fastrtps_c": ("generate_typesupport_fastrtps_c",),
    "rosidl_typesupport_introspection_c": ("generate_c",),
    "rosidl_typesupport_c": ("generate_c", SUPPORTS),
    "rosidl_generator_py": ("generate_py", ["rosidl_typesupport_c"]),
}


def generate(folder):
    from rosidl_adapter.msg import convert_msg_to_idl

    definition = Path("msg/TFMessage.msg")
    (folder / "msg").mkdir(parents=True)
    (folder / definition).write_text("geometry_msgs/TransformStamped[] transforms\n")
    convert_msg_to_idl(folder, PACKAGE, definition, folder / "msg")
    for generator, (function, *extra) in GENERATORS.items():
        templates = PREFIX / "share" / generator / "resource"
        arguments = {
            "package_name": PACKAGE,
            "output_dir": str(folder),
            "template_dir": str(templates),
            "idl_tuples": [f"{folder}:msg/TFMessage.idl"],
            "type_description_tuples": [f"msg/TFMessage.idl:{folder}/msg/TFMessage.json"],
            "ros_interface_files": [str(folder / definition)],
            "include_paths": [f"{name}:{PREFIX / 'share' / name}" for name in USED],
            "target_dependencies": [],
        }
        (folder / "arguments.json").write_text(json.dumps(arguments))
        getattr(import_module(generator), function)(str(folder / "arguments.json"), *extra)
        for template in templates.glob("*visibility_control.h.in"):
            text = template.read_text().replace("@PROJECT_NAME@", PACKAGE)
            text = text.replace("@PROJECT_NAME_UPPER@", PACKAGE.upper())
            (folder / "msg" / template.stem).write_text(text)


def build(folder, library):
    """One library holds the message, its type supports and the Python extension."""
    import numpy

    includes = [folder.parent, PREFIX / "include", sysconfig.get_path("include")]
    includes += [numpy.get_include(), *(each for each in PREFIX.glob("include/*") if wraps(each))]
    objects = []
    for source in [*folder.rglob("*.c"), *folder.rglob("*.cpp")]:
        objects.append(f"{source}.o")
        compiler = ["gcc"] if source.suffix == ".c" else ["g++", "-std=c++17"]
        flags = ["-c", "-w", "-fPIC", *(f"-I{each}" for each in includes)]
        subprocess.run([*compiler, *flags, source, "-o", objects[-1]], check=True)
    runtime = ["rosidl_runtime_c", "rosidl_typesupport_c", *SUPPORTS, "fastcdr", "rcutils"]
    parts = ["rosidl_generator_c", "rosidl_generator_py", *SUPPORTS]
    needed = [*runtime, *(f"{name}__{part}" for name in USED for part in parts)]
    links = [f"-L{PREFIX / 'lib'}", *(f"-l{name}" for name in needed)]
    subprocess.run(["g++", "-shared", *objects, *links, "-o", library], check=True)


def wraps(folder):
    """ROS keeps a package's headers in include/<package>/<package>."""
    return (folder / folder.name).is_dir()


def install(folder, library):
    target = Path(sysconfig.get_path("platlib"), PACKAGE)
    (target / "msg").mkdir(parents=True, exist_ok=True)
    extension = shutil.copy(library, target / f"{PACKAGE}_s__rosidl_typesupport_c.so")
    for support in SUPPORTS:  # rosidl opens each by this name
        link = PREFIX / "lib" / f"lib{PACKAGE}__{support}.so"
        link.unlink(missing_ok=True)
        link.symlink_to(extension)
    for module in folder.glob("msg/*.py"):
        shutil.copy(module, target / "msg")
    (target / "__init__.py").touch()


def main():
    if find_spec(PACKAGE) or not find_spec("rosidl_generator_py"):
        return
    with tempfile.TemporaryDirectory() as scratch:
        folder, library = Path(scratch, PACKAGE), Path(scratch, "library.so")
        with contextlib.redirect_stdout(io.StringIO()):
            generate(folder)
        build(folder, library)
        install(folder, library)


if __name__ == "__main__":
    main()
