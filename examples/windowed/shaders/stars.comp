#version 450
// Turns the first shapes into drifting stars.

layout(local_size_x = 16) in;
struct Shape { vec2 from; vec2 to; vec4 color; float radius; float seconds; };
layout(set = 0, binding = 0) buffer Shapes { Shape shapes[]; };

void main() {
    uint star = gl_GlobalInvocationID.x, hash = (star + 1u) * 0x9e3779b9u;
    hash = (hash ^ hash >> 15) * 0x85ebca6bu;
    vec4 random = unpackUnorm4x8(hash ^ hash >> 13);
    float near = random.z * random.z;
    float x = fract(random.x - shapes[star].seconds * (0.002 + 0.012 * near));
    shapes[star].from = shapes[star].to = vec2(x * 960.0, random.y * 540.0);
    shapes[star].radius = 0.5 + 0.7 * near;
    shapes[star].color.a *= 0.15 + 0.45 * random.w;
}
