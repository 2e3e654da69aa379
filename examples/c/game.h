// The Vulkan side of a tiny game, which knows nothing of precompiling. Each frame squares 16
// numbers on the GPU and checks them.
#ifndef GAME_H
#define GAME_H

#include <stdbool.h>
#include <stdint.h>
#include <vulkan/vulkan_core.h>

enum { GAME_NUMBERS = 16, GAME_FRAMES = 3 };

typedef struct Game {
    const char *cache_folder;
    int frames;
    int right_dispatches;

    VkInstance instance;
    VkPhysicalDevice gpu;
    VkDevice device;

    VkShaderModule module;
    VkShaderModuleCreateInfo module_info;
    VkDescriptorSetLayout set_layout;
    VkDescriptorSetLayoutCreateInfo set_layout_info;
    VkPipelineLayout layout;
    VkPipelineLayoutCreateInfo layout_info;
    VkComputePipelineCreateInfo pipeline_info;

    VkBuffer buffer;
    VkDeviceMemory memory;
    uint32_t *numbers;
    VkDescriptorPool descriptor_pool;
    VkDescriptorSet set;
    VkCommandPool command_pool;
    VkCommandBuffer commands;
} Game;

// What the game creates its instance and device with.
extern const VkInstanceCreateInfo GAME_INSTANCE_INFO;
extern const VkDeviceCreateInfo GAME_DEVICE_INFO;

// Ends the program unless `condition` holds.
#define CHECK(condition) ((condition) ? (void)0 : check_failed(#condition, __FILE__, __LINE__))
#define VK(call) CHECK((call) == VK_SUCCESS)
void check_failed(const char *condition, const char *file, int line);

// Creates the instance and the device, unless they are set, and then all else.
void game_open(Game *game);
void game_close(Game *game);
VkPhysicalDevice first_gpu(VkInstance instance);

// A file of the shaders folder. The caller frees `pCode`.
VkShaderModuleCreateInfo load_shader(const char *name);
VkDeviceMemory allocate(const Game *game, VkMemoryRequirements needs, VkMemoryPropertyFlags flags);
void begin_commands(Game *game);
// Runs the commands, and makes what they wrote visible in `numbers`.
void run_commands(Game *game);
// Whether a dispatch of `pipeline` raises each number to `exponent`.
bool raises_to(Game *game, VkPipeline pipeline, uint32_t exponent);

void draw_loading_bar(float fraction);
bool next_frame(Game *game);
void dispatch(Game *game, VkPipeline pipeline);

// In minimal.c. Returns whether the device may be destroyed.
bool play(Game *game);

#endif
