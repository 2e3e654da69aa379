#version 450
// Stretches the unit square over a rectangle.

layout(push_constant) uniform Sprite { vec4 rectangle; vec4 tint; };
layout(location = 0) in vec2 corner;
layout(location = 0) out vec2 place;
layout(location = 1) flat out vec4 color;

void main() {
    gl_Position = vec4(rectangle.xy + corner * rectangle.zw, 0.0, 1.0);
    place = corner;
    color = tint;
}
