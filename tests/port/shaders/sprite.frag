#version 450
// A tinted texture, less what fails the alpha test.

layout(constant_id = 0) const bool ALPHA_TEST = false;
layout(set = 0, binding = 0) uniform sampler2D image;
layout(location = 0) in vec2 place;
layout(location = 1) flat in vec4 color;
layout(location = 0) out vec4 result;

void main() {
    result = texture(image, place) * color;
    if (ALPHA_TEST && result.a < 0.4) {
        discard;
    }
}
