#version 450
// A trivial compile. The marker is replaced each time, so that no cache can answer for the compiler.

layout(binding = 0) buffer Output { uint word; };

void main() {
    word = 0xc0117201u;
}
