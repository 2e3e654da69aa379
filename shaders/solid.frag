#version 450
// One colour: green unless it is specialized. The lowest byte is red.

layout(constant_id = 0) const uint COLOR = 0xff00ff00u;
layout(location = 0) out vec4 color;

void main() {
    color = unpackUnorm4x8(COLOR);
}
