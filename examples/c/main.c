// usage: minimal [STATE_FOLDER]
#include <stdio.h>
#include <vk_precompile.h>

#include "game.h"

static void print_line(void *file, VkpLogLevel level, const char *line) {
    if (level <= VKP_LOG_INFO) fprintf(file, "vk-precompile: %s\n", line);
}

int main(int argc, char **argv) {
    vkp_set_log(print_line, stderr);
    Game game = {.cache_folder = argc > 1 ? argv[1] : NULL};
    game_open(&game);
    if (!play(&game)) {
        fprintf(stderr, "%s\n", vkp_last_error());
        return 1;
    }
    game_close(&game);
    printf("%d of %d dispatches gave the right squares\n", game.right_dispatches, GAME_FRAMES);
    return game.right_dispatches != GAME_FRAMES;
}
