#version 450
// The same as control.comp, for a graphics pipeline.

layout(location = 0) out uint word;

void main() {
    word = 0xc0117201u;
}
