#version 450
// A turning planet. Each one is a pipeline of its own, specialized from this program.

layout(constant_id = 0) const uint LOW = 0xffu;
layout(constant_id = 1) const uint HIGH = 0xffu;
// 0 has continents, 1 has bands and 2 has glowing cracks.
layout(constant_id = 2) const uint SURFACE = 0;

layout(location = 0) in vec2 place;
layout(location = 1) flat in vec4 color;
layout(location = 2) flat in vec3 length_radius_seconds;
layout(location = 0) out vec4 result;

// The rest of the shape is air.
const float GROUND = 0.86;

vec3 wave(vec3 p) {
    vec3 ramp = abs(fract(p) * 2.0 - 1.0);
    return ramp * ramp * (3.0 - 2.0 * ramp) - 0.5;
}

// From about -1 to 1. Each octave bends the next.
float terrain(vec3 p) {
    float height = 0.0, scale = 0.8;
    for (int octave = 0; octave < 4; octave++) {
        vec3 w = wave(p);
        height += (w.x + w.y + w.z) * scale * 0.6;
        p = (p.yzx + p.zxy * vec3(0.5, -0.6, 0.4)) * 1.7 + w * 0.35;
        scale *= 0.6;
    }
    return height;
}

void main() {
    vec3 low = unpackUnorm4x8(LOW).bgr, high = unpackUnorm4x8(HIGH).bgr;
    vec2 at = place / (length_radius_seconds.y * GROUND);
    float off = length(at);
    vec3 normal = vec3(at, sqrt(max(1.0 - off * off, 0.0)));

    vec2 tilted = mat2(0.95, -0.31, 0.31, 0.95) * at;
    float turn = length_radius_seconds.z * 0.4, c = cos(turn), s = sin(turn);
    vec3 p = vec3(c * tilted.x - s * normal.z, tilted.y, s * tilted.x + c * normal.z);
    float height = terrain(p * 0.55 + low * 7.0);
    float share = SURFACE == 0 ? smoothstep(0.0, 0.06, height)
                : SURFACE == 1 ? wave(vec3(p.y * 1.9 + height * 0.4)).x + 0.5
                               : 1.0 - smoothstep(0.0, 0.16, abs(height));

    float light = smoothstep(-0.25, 0.95, dot(normal, vec3(-0.6, -0.45, 0.66)));
    vec3 ground = mix(low, high, share) * (0.9 + 0.4 * height) * (0.1 + light);
    if (SURFACE == 2) {
        ground = mix(ground, high, share * 0.7);
    }
    vec3 air = mix(SURFACE == 2 ? high : low, vec3(1.0), 0.3) * (0.45 - 0.3 * (at.x + at.y * 0.7));
    float rim = 1.0 - normal.z, halo = clamp((1.0 - off * GROUND) / (1.0 - GROUND), 0.0, 1.0);
    float cover = clamp((1.0 - off) / dFdx(at.x) + 0.5, 0.0, 1.0);
    vec3 glow = max(air, 0.0) * rim * rim * halo * halo * 0.7;
    result = vec4(ground * cover + glow, cover) * color.a;
}
