#include "game.h"

#include <stdio.h>
#include <stdlib.h>

static const VkApplicationInfo APPLICATION = {
    .sType = VK_STRUCTURE_TYPE_APPLICATION_INFO,
    .apiVersion = VK_API_VERSION_1_2,
};
const VkInstanceCreateInfo GAME_INSTANCE_INFO = {
    .sType = VK_STRUCTURE_TYPE_INSTANCE_CREATE_INFO,
    .pApplicationInfo = &APPLICATION,
};

static const float PRIORITY = 1;
// The first queue family draws and dispatches on every desktop driver.
static const VkDeviceQueueCreateInfo QUEUE = {
    .sType = VK_STRUCTURE_TYPE_DEVICE_QUEUE_CREATE_INFO,
    .queueCount = 1,
    .pQueuePriorities = &PRIORITY,
};
const VkDeviceCreateInfo GAME_DEVICE_INFO = {
    .sType = VK_STRUCTURE_TYPE_DEVICE_CREATE_INFO,
    .queueCreateInfoCount = 1,
    .pQueueCreateInfos = &QUEUE,
};

static const VkDescriptorSetLayoutBinding BINDING = {
    .descriptorType = VK_DESCRIPTOR_TYPE_STORAGE_BUFFER,
    .descriptorCount = 1,
    .stageFlags = VK_SHADER_STAGE_COMPUTE_BIT,
};

void check_failed(const char *condition, const char *file, int line) {
    fprintf(stderr, "%s:%d: failed: %s\n", file, line, condition);
    _Exit(1);
}

VkPhysicalDevice first_gpu(VkInstance instance) {
    VkPhysicalDevice gpu;
    uint32_t count = 1;
    CHECK(vkEnumeratePhysicalDevices(instance, &count, &gpu) >= VK_SUCCESS && count == 1);
    return gpu;
}

VkShaderModuleCreateInfo load_shader(const char *name) {
    char path[4096];
    snprintf(path, sizeof path, "%s%s", SHADERS, name);
    FILE *file = fopen(path, "rb");
    CHECK(file && fseek(file, 0, SEEK_END) == 0);
    size_t size = (size_t)ftell(file);
    uint32_t *code = malloc(size);
    rewind(file);
    CHECK(code && fread(code, 1, size, file) == size);
    fclose(file);
    return (VkShaderModuleCreateInfo){
        .sType = VK_STRUCTURE_TYPE_SHADER_MODULE_CREATE_INFO, .codeSize = size, .pCode = code};
}

VkDeviceMemory allocate(const Game *game, VkMemoryRequirements needs, VkMemoryPropertyFlags flags) {
    VkPhysicalDeviceMemoryProperties all;
    vkGetPhysicalDeviceMemoryProperties(game->gpu, &all);
    uint32_t type = 0;
    while (!(needs.memoryTypeBits >> type & 1) ||
           (all.memoryTypes[type].propertyFlags & flags) != flags) {
        CHECK(++type < all.memoryTypeCount);
    }
    VkMemoryAllocateInfo info = {.sType = VK_STRUCTURE_TYPE_MEMORY_ALLOCATE_INFO,
                                 .allocationSize = needs.size,
                                 .memoryTypeIndex = type};
    VkDeviceMemory memory;
    VK(vkAllocateMemory(game->device, &info, NULL, &memory));
    return memory;
}

static void create_pipeline_parts(Game *game) {
    game->module_info = load_shader("power.comp.spv");
    VK(vkCreateShaderModule(game->device, &game->module_info, NULL, &game->module));
    game->set_layout_info = (VkDescriptorSetLayoutCreateInfo){
        .sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_LAYOUT_CREATE_INFO,
        .bindingCount = 1,
        .pBindings = &BINDING};
    VK(vkCreateDescriptorSetLayout(game->device, &game->set_layout_info, NULL, &game->set_layout));
    game->layout_info = (VkPipelineLayoutCreateInfo){
        .sType = VK_STRUCTURE_TYPE_PIPELINE_LAYOUT_CREATE_INFO,
        .setLayoutCount = 1,
        .pSetLayouts = &game->set_layout};
    VK(vkCreatePipelineLayout(game->device, &game->layout_info, NULL, &game->layout));
    game->pipeline_info = (VkComputePipelineCreateInfo){
        .sType = VK_STRUCTURE_TYPE_COMPUTE_PIPELINE_CREATE_INFO,
        .stage = {.sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO,
                  .stage = VK_SHADER_STAGE_COMPUTE_BIT,
                  .module = game->module,
                  .pName = "main"},
        .layout = game->layout};
}

static void create_numbers(Game *game) {
    VkBufferCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_BUFFER_CREATE_INFO,
        .size = GAME_NUMBERS * sizeof(uint32_t),
        .usage = VK_BUFFER_USAGE_STORAGE_BUFFER_BIT | VK_BUFFER_USAGE_TRANSFER_DST_BIT};
    VK(vkCreateBuffer(game->device, &info, NULL, &game->buffer));
    VkMemoryRequirements needs;
    vkGetBufferMemoryRequirements(game->device, game->buffer, &needs);
    game->memory = allocate(
        game, needs, VK_MEMORY_PROPERTY_HOST_VISIBLE_BIT | VK_MEMORY_PROPERTY_HOST_COHERENT_BIT);
    VK(vkBindBufferMemory(game->device, game->buffer, game->memory, 0));
    void *mapped;
    VK(vkMapMemory(game->device, game->memory, 0, VK_WHOLE_SIZE, 0, &mapped));
    game->numbers = mapped;

    VkDescriptorPoolSize size = {BINDING.descriptorType, 1};
    VkDescriptorPoolCreateInfo pool = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_POOL_CREATE_INFO,
                                       .maxSets = 1,
                                       .poolSizeCount = 1,
                                       .pPoolSizes = &size};
    VK(vkCreateDescriptorPool(game->device, &pool, NULL, &game->descriptor_pool));
    VkDescriptorSetAllocateInfo set = {.sType = VK_STRUCTURE_TYPE_DESCRIPTOR_SET_ALLOCATE_INFO,
                                       .descriptorPool = game->descriptor_pool,
                                       .descriptorSetCount = 1,
                                       .pSetLayouts = &game->set_layout};
    VK(vkAllocateDescriptorSets(game->device, &set, &game->set));
    VkDescriptorBufferInfo whole = {game->buffer, 0, VK_WHOLE_SIZE};
    VkWriteDescriptorSet write = {.sType = VK_STRUCTURE_TYPE_WRITE_DESCRIPTOR_SET,
                                  .dstSet = game->set,
                                  .descriptorCount = 1,
                                  .descriptorType = BINDING.descriptorType,
                                  .pBufferInfo = &whole};
    vkUpdateDescriptorSets(game->device, 1, &write, 0, NULL);
}

void game_open(Game *game) {
    if (!game->instance) VK(vkCreateInstance(&GAME_INSTANCE_INFO, NULL, &game->instance));
    game->gpu = first_gpu(game->instance);
    if (!game->device) VK(vkCreateDevice(game->gpu, &GAME_DEVICE_INFO, NULL, &game->device));
    create_pipeline_parts(game);
    create_numbers(game);
    VkCommandPoolCreateInfo pool = {.sType = VK_STRUCTURE_TYPE_COMMAND_POOL_CREATE_INFO,
                                    .flags = VK_COMMAND_POOL_CREATE_RESET_COMMAND_BUFFER_BIT};
    VK(vkCreateCommandPool(game->device, &pool, NULL, &game->command_pool));
    VkCommandBufferAllocateInfo commands = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_ALLOCATE_INFO,
                                            .commandPool = game->command_pool,
                                            .commandBufferCount = 1};
    VK(vkAllocateCommandBuffers(game->device, &commands, &game->commands));
}

void game_close(Game *game) {
    vkDestroyCommandPool(game->device, game->command_pool, NULL);
    vkDestroyDescriptorPool(game->device, game->descriptor_pool, NULL);
    vkDestroyBuffer(game->device, game->buffer, NULL);
    vkFreeMemory(game->device, game->memory, NULL);
    vkDestroyPipelineLayout(game->device, game->layout, NULL);
    vkDestroyDescriptorSetLayout(game->device, game->set_layout, NULL);
    vkDestroyShaderModule(game->device, game->module, NULL);
    free((void *)game->module_info.pCode);
    vkDestroyDevice(game->device, NULL);
    vkDestroyInstance(game->instance, NULL);
}

void begin_commands(Game *game) {
    VkCommandBufferBeginInfo info = {.sType = VK_STRUCTURE_TYPE_COMMAND_BUFFER_BEGIN_INFO};
    VK(vkBeginCommandBuffer(game->commands, &info));
}

void run_commands(Game *game) {
    VkMemoryBarrier barrier = {.sType = VK_STRUCTURE_TYPE_MEMORY_BARRIER,
                               .srcAccessMask = VK_ACCESS_MEMORY_WRITE_BIT,
                               .dstAccessMask = VK_ACCESS_HOST_READ_BIT};
    vkCmdPipelineBarrier(game->commands, VK_PIPELINE_STAGE_ALL_COMMANDS_BIT,
                         VK_PIPELINE_STAGE_HOST_BIT, 0, 1, &barrier, 0, NULL, 0, NULL);
    VK(vkEndCommandBuffer(game->commands));
    VkQueue queue;
    vkGetDeviceQueue(game->device, 0, 0, &queue);
    VkSubmitInfo submit = {.sType = VK_STRUCTURE_TYPE_SUBMIT_INFO,
                           .commandBufferCount = 1,
                           .pCommandBuffers = &game->commands};
    VK(vkQueueSubmit(queue, 1, &submit, VK_NULL_HANDLE));
    VK(vkQueueWaitIdle(queue));
}

bool raises_to(Game *game, VkPipeline pipeline, uint32_t exponent) {
    for (uint32_t i = 0; i < GAME_NUMBERS; i++) game->numbers[i] = i;
    begin_commands(game);
    vkCmdBindPipeline(game->commands, VK_PIPELINE_BIND_POINT_COMPUTE, pipeline);
    vkCmdBindDescriptorSets(game->commands, VK_PIPELINE_BIND_POINT_COMPUTE, game->layout, 0, 1,
                            &game->set, 0, NULL);
    vkCmdDispatch(game->commands, 1, 1, 1);
    run_commands(game);
    for (uint32_t i = 0; i < GAME_NUMBERS; i++) {
        uint32_t power = 1;
        for (uint32_t step = 0; step < exponent; step++) power *= i;
        if (game->numbers[i] != power) return false;
    }
    return true;
}

void draw_loading_bar(float fraction) {
    printf("loading: %3.0f%%\n", 100 * fraction);
}

bool next_frame(Game *game) {
    return game->frames++ < GAME_FRAMES;
}

void dispatch(Game *game, VkPipeline pipeline) {
    game->right_dispatches += raises_to(game, pipeline, 2);
}
