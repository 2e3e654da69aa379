#version 450
// Six vertices around each shape: a line with round ends, or a disc if its ends meet.

struct Shape { vec2 from; vec2 to; vec4 color; float radius; float seconds; };
layout(set = 0, binding = 0) readonly buffer Shapes { Shape shapes[]; };

// From the shape's start, along it and across it.
layout(location = 0) out vec2 place;
layout(location = 1) flat out vec4 color;
layout(location = 2) flat out vec3 length_radius_seconds;

const vec2 CANVAS = vec2(960.0, 540.0);

void main() {
    Shape shape = shapes[gl_VertexIndex / 6];
    int corner = gl_VertexIndex % 6;
    vec2 side = vec2(0x32 >> corner & 1, 0x2c >> corner & 1);
    float len = distance(shape.from, shape.to);
    vec2 along = len > 0.0 ? (shape.to - shape.from) / len : vec2(1.0, 0.0);
    place = (side * 2.0 - 1.0) * (shape.radius + 1.0) + vec2(side.x * len, 0.0);
    vec2 point = shape.from + along * place.x + vec2(-along.y, along.x) * place.y;
    gl_Position = vec4(point / CANVAS * 2.0 - 1.0, 0.0, 1.0);
    color = shape.color;
    length_radius_seconds = vec3(len, shape.radius, shape.seconds);
}
