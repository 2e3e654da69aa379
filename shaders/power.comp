#version 450
// Raises each element to a power. The exponent sets an array's length and two loops' trips, and
// NEGATE removes a branch: the three ways in which specialization changes a compile.

layout(local_size_x = 16) in;
layout(constant_id = 0) const uint EXPONENT = 2;
layout(constant_id = 1) const bool NEGATE = false;
layout(set = 0, binding = 0) buffer Data { uint data[]; };

void main() {
    uint factors[EXPONENT];
    for (uint i = 0; i < EXPONENT; i++) {
        factors[i] = data[gl_GlobalInvocationID.x];
    }
    uint product = 1;
    for (uint i = 0; i < EXPONENT; i++) {
        product *= factors[i];
    }
    if (NEGATE) {
        product = 0 - product;
    }
    data[gl_GlobalInvocationID.x] = product;
}
