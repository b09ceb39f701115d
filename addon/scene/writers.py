"""Blender's own exporters, set so that what they write holds all it needs and no path."""

from pathlib import Path
from unittest import mock

import bpy

from .. import versions
from .order import OUT, Format, Order
from .remarks import Remarks


def write(order: Order, objects: list[bpy.types.Object], remarks: Remarks) -> None:
    bpy.context.view_layer.update()
    for obj in objects:
        obj.select_set(True)
    bpy.context.view_layer.objects.active = objects[0]
    order.path(OUT).mkdir(exist_ok=True)
    file, animated = str(order.path(OUT) / order.name), any(map(_is_animated, objects))
    if order.format.is_gltf:
        for obj in objects:
            if obj.type == "LIGHT" and obj.data.type == "AREA":
                remarks.add("glTF has no area lights, so these are left out", obj.name)
        _gltf(file, "GLB" if order.format == Format.GLB else "GLTF_SEPARATE")
    elif order.format == Format.FBX:
        _fbx(file, animated=animated)
    else:
        bpy.ops.wm.usd_export(
            filepath=file,
            selected_objects_only=True,
            export_animation=animated,
            export_custom_properties=False,
            convert_world_material=False,
            **versions.usd_textures(copied=order.format == Format.USDZ),
        )


def _gltf(file: str, kind: str) -> None:
    bpy.ops.export_scene.gltf(
        filepath=file,
        export_format=kind,
        use_selection=True,
        export_tangents=True,
        export_cameras=True,
        export_lights=True,
        export_current_frame=True,
        export_rest_position_armature=False,
    )


def _fbx(file: str, *, animated: bool) -> None:
    def names(image: bpy.types.Image, _: object) -> tuple[str, str]:
        return (Path(image.filepath).name,) * 2

    # No option keeps an embedded texture's absolute path out of the file.
    with mock.patch("io_scene_fbx.export_fbx_bin._gen_vid_path", names):
        bpy.ops.export_scene.fbx(
            filepath=file,
            use_selection=True,
            path_mode="COPY",
            embed_textures=True,
            apply_scale_options="FBX_SCALE_ALL",
            use_mesh_modifiers=False,
            mesh_smooth_type="FACE",
            use_tspace=True,
            add_leaf_bones=False,
            bake_anim=animated,
        )


def _is_animated(obj: bpy.types.Object) -> bool:
    blocks = (obj, obj.data, getattr(obj.data, "shape_keys", None))
    found = (block.animation_data for block in blocks if block)
    own = any(each.action or each.nla_tracks for each in found if each)
    return own or bool(obj.parent and _is_animated(obj.parent))
