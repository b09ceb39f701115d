"""Small scenes and renders in bpy. Also a script: renders a .blend with no add-on."""

import sys
from contextlib import contextmanager
from unittest import mock

import bpy
import numpy as np
from mathutils import Vector
from PIL import Image

SIDE = 256


def generate(prompt="red brick wall", **options):
    assert bpy.ops.matsmith.generate(prompt=prompt, **{"model": "starter"} | options) == {
        "FINISHED"
    }
    return bpy.context.object.active_material


def press(name, **options):
    """Queues a job as its button does. The wheel never invokes an operator, nor runs a timer."""
    addon = sys.modules["bl_ext.user_default.matsmith"]
    with mock.patch.object(addon.ui.operators.base.Queued, "clicked", True):
        getattr(bpy.ops.matsmith, name)(**options)
    return list(addon.jobs.queue.queue.jobs.values())[-1]


def reopen(file):
    """Saves the file and opens it again. Returns the active material."""
    bpy.ops.wm.save_as_mainfile(filepath=str(file), compress=False)
    bpy.ops.wm.open_mainfile(filepath=str(file))
    return bpy.context.object.active_material


def paint(image, colour, rows=slice(None), columns=slice(None)):
    """As a brush does, this changes the pixels in memory and not the image's file."""
    values = np.empty((image.size[1], image.size[0], 4), np.float32)
    image.pixels.foreach_get(values.ravel())
    values[rows, columns, :3] = colour
    image.pixels.foreach_set(values.ravel())
    image.update()


def exported(folder, name):
    """The values of one map in the only export under a folder, from the bottom row up."""
    (file,) = folder.glob(f"*/*_{name}.png")
    values = np.asarray(Image.open(file))[::-1]
    return values / (255 if values.dtype == np.uint8 else 65535)


def to_linear(srgb):
    return np.where(srgb <= 0.04045, srgb / 12.92, ((srgb + 0.055) / 1.055) ** 2.4)


@contextmanager
def online():
    bpy.context.preferences.system.use_online_access = True
    try:
        yield
    finally:
        bpy.context.preferences.system.use_online_access = False


def active(material):
    return material.matsmith.variants[material.matsmith.active]


def shown(material, role):
    return node(material, role).image


def node(material, role):
    return material.node_tree.nodes[f"Matsmith {role}"]


def pixels(image):
    values = np.empty(len(image.pixels), np.float32)
    image.pixels.foreach_get(values)
    return values.reshape(image.size[1], image.size[0], 4)[..., :3]


def fill(material, **maps):
    """Puts arrays in place of the base layer's maps, as the artist's own images."""
    for role, values in maps.items():
        image = bpy.data.images.new(role, *values.shape[1::-1], float_buffer=True, is_data=True)
        colour = np.broadcast_to(np.atleast_3d(values), (*values.shape[:2], 3))
        image.pixels.foreach_set(np.dstack([colour, colour[..., 0] * 0 + 1]).astype("f4").ravel())
        image.pack()
        node(material, role).image = image
    bpy.context.view_layer.update()


def add_mesh(points, faces, material=None):
    """An active object that has no UVs."""
    obj = bpy.data.objects.new("Mesh", bpy.data.meshes.new("Mesh"))
    obj.data.from_pydata(points, [], faces)
    bpy.context.scene.collection.objects.link(obj)
    bpy.context.view_layer.objects.active = obj
    if material:
        obj.data.materials.append(material)
    return obj


def look_at(point, normal, width, side=64):
    """Square on to a face, and level."""
    normal = Vector(normal).normalized()
    turn = normal.to_track_quat("Z", "Y").to_euler() if abs(normal.z) < 1 else (0, 0, 0)
    look_down(width, Vector(point) + normal * 3, turn, side)


def render_socket(socket, file, engine="CYCLES"):
    """Its value, wired straight to the output. The nodes are left as they were."""
    tree = socket.id_data
    surface = tree.get_output_node("ALL").inputs["Surface"]
    before, lift = surface.links[0].from_socket, tree.nodes.new("ShaderNodeVectorMath")
    lift.inputs[1].default_value = (32, 32, 32) if engine == "CYCLES" else (1, 1, 1)
    tree.links.new(socket, lift.inputs[0])  # Emission is never negative.
    tree.links.new(lift.outputs[0], surface)
    seen = render(file, engine, samples=1) - lift.inputs[1].default_value[0]
    tree.links.new(before, surface)
    tree.nodes.remove(lift)
    return seen


def feeding(material, name):
    """The socket that feeds one of the shader's inputs."""
    return node(material, "shader").inputs[name].links[0].from_socket


def look_down(width=2, location=(0, 0, 3), rotation=(0, 0, 0), side=SIDE):
    """An orthographic camera that frames the 2 m plane exactly."""
    camera = bpy.data.objects.new("Camera", bpy.data.cameras.new("Camera"))
    bpy.context.scene.collection.objects.link(camera)
    bpy.context.scene.camera, camera.location, camera.rotation_euler = camera, location, rotation
    camera.data.type, camera.data.ortho_scale = "ORTHO", width
    bpy.context.scene.render.resolution_x = bpy.context.scene.render.resolution_y = side


def sun():
    light = bpy.data.objects.new("Sun", bpy.data.lights.new("Sun", "SUN"))
    bpy.context.scene.collection.objects.link(light)
    light.rotation_euler, light.data.angle, light.data.energy = (0.9, 0.4, 0), 0, 3


def render(file, engine="CYCLES", samples=4):
    scene = bpy.context.scene
    if engine == "EEVEE":
        engine = "BLENDER_EEVEE" if bpy.app.version >= (5, 0) else "BLENDER_EEVEE_NEXT"
    scene.render.engine, scene.render.filepath = engine, str(file)
    scene.render.image_settings.file_format = "OPEN_EXR"
    scene.render.image_settings.color_depth = "32"
    scene.cycles.samples, scene.cycles.use_denoising = samples, False
    scene.eevee.taa_render_samples = 1
    scene.eevee.use_shadows = False  # They take minutes on software OpenGL.
    scene.cycles.filter_width = scene.render.filter_size = 0.01
    bpy.ops.render.render(write_still=True)
    image = bpy.data.images.load(str(file))
    image.colorspace_settings.is_data = True
    values = pixels(image)
    bpy.data.images.remove(image)
    return values


def render_vector(material, socket, file, engine="CYCLES"):
    """The vector at a socket, by having the material's own shader emit it."""
    tree, shader = material.node_tree, node(material, "shader")
    lift = tree.nodes.new("ShaderNodeVectorMath")
    lift.inputs[1].default_value = (1, 1, 1)
    tree.links.new(socket, lift.inputs[0])
    tree.links.new(lift.outputs[0], shader.inputs["Emission Color"])
    shader.inputs["Emission Strength"].default_value = 1
    for obj in bpy.data.objects:  # Or the displaced surface would light itself.
        obj.visible_diffuse = obj.visible_glossy = False
    return render(file, engine) - 1


def render_input(material, name, file):
    """What reaches one of the shader's inputs. The nodes are left as they were."""
    tree, shader = material.node_tree, node(material, "shader")
    link = tree.links.new(shader.inputs[name].links[0].from_socket, shader.inputs["Emission Color"])
    shader.inputs["Emission Strength"].default_value = 1
    seen = render(file)
    shader.inputs["Emission Strength"].default_value = 0
    tree.links.remove(link)
    return seen


if __name__ == "__main__":
    bpy.ops.wm.open_mainfile(filepath=sys.argv[1])
    assert not hasattr(bpy.types.Material, "matsmith")
    if len(sys.argv) > 3:
        bpy.ops.wm.save_as_mainfile(filepath=sys.argv[3])
    render(sys.argv[2])
