#version 460
#extension GL_EXT_ray_tracing : require
// Reports how far the ray went.

layout(location = 0) rayPayloadInEXT float distance;

void main() {
    distance = gl_HitTEXT;
}
