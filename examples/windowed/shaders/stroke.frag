#version 450
// A shape in one colour, with a smooth edge.

layout(location = 0) in vec2 place;
layout(location = 1) flat in vec4 color;
layout(location = 2) flat in vec3 length_radius_seconds;
layout(location = 0) out vec4 result;

void main() {
    float off = distance(place, vec2(clamp(place.x, 0.0, length_radius_seconds.x), 0.0));
    float cover = (length_radius_seconds.y - off) / length(dFdx(place)) + 0.5;
    result = vec4(color.rgb, 1.0) * color.a * clamp(cover, 0.0, 1.0);
}
