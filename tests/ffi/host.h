#ifndef HOST_H
#define HOST_H

#include <stdio.h>
#include <vk_precompile.h>

#include "game.h"

#define OK(call) CHECK((call) == VKP_OK || !fprintf(stderr, "%s\n", vkp_last_error()))

extern Game game;

// Draws with a described render pass, and checks the pixel.
void check_drawing(VkpPrecompiler *vkp);

#endif
