#include <stdlib.h>

#include "host.h"

static const VkFormat FORMAT = VK_FORMAT_R8G8B8A8_UNORM;
static const VkRect2D PIXEL = {{0, 0}, {1, 1}};

static VkRenderPass create_pass(VkpPrecompiler *vkp) {
    VkAttachmentDescription attachment = {.format = FORMAT,
                                          .samples = VK_SAMPLE_COUNT_1_BIT,
                                          .loadOp = VK_ATTACHMENT_LOAD_OP_DONT_CARE,
                                          .finalLayout = VK_IMAGE_LAYOUT_GENERAL};
    VkAttachmentReference color = {0, VK_IMAGE_LAYOUT_GENERAL};
    VkSubpassDescription subpass = {.colorAttachmentCount = 1, .pColorAttachments = &color};
    VkSubpassDependency then_copied = {.dstSubpass = VK_SUBPASS_EXTERNAL,
                                       .srcStageMask = VK_PIPELINE_STAGE_ALL_GRAPHICS_BIT,
                                       .dstStageMask = VK_PIPELINE_STAGE_TRANSFER_BIT,
                                       .srcAccessMask = VK_ACCESS_COLOR_ATTACHMENT_WRITE_BIT,
                                       .dstAccessMask = VK_ACCESS_TRANSFER_READ_BIT};
    VkRenderPassCreateInfo info = {VK_STRUCTURE_TYPE_RENDER_PASS_CREATE_INFO, NULL, 0,
                                   1, &attachment, 1, &subpass, 1, &then_copied};
    VkRenderPass pass;
    VK(vkCreateRenderPass(game.device, &info, NULL, &pass));
    OK(vkp_describe_render_pass(vkp, pass, &info));
    return pass;
}

static VkPipelineShaderStageCreateInfo create_stage(VkpPrecompiler *vkp, const char *file,
                                                    VkShaderStageFlagBits kind) {
    VkPipelineShaderStageCreateInfo stage = {
        .sType = VK_STRUCTURE_TYPE_PIPELINE_SHADER_STAGE_CREATE_INFO, .stage = kind, .pName = "main"};
    VkShaderModuleCreateInfo code = load_shader(file);
    VK(vkCreateShaderModule(game.device, &code, NULL, &stage.module));
    OK(vkp_describe_shader_module(vkp, stage.module, &code));
    free((void *)code.pCode);
    return stage;
}

// All that the create info points to is gone by the time that the pipeline is asked for.
static VkpPipeline *submit_solid(VkpPrecompiler *vkp, VkRenderPass pass, uint32_t color) {
    VkPipelineShaderStageCreateInfo stages[] = {
        create_stage(vkp, "triangle.vert.spv", VK_SHADER_STAGE_VERTEX_BIT),
        create_stage(vkp, "solid.frag.spv", VK_SHADER_STAGE_FRAGMENT_BIT)};
    VkSpecializationMapEntry entry = {.size = sizeof color};
    stages[1].pSpecializationInfo = &(VkSpecializationInfo){1, &entry, sizeof color, &color};
    VkGraphicsPipelineCreateInfo info = {
        .sType = VK_STRUCTURE_TYPE_GRAPHICS_PIPELINE_CREATE_INFO,
        .stageCount = 2,
        .pStages = stages,
        .pVertexInputState = &(VkPipelineVertexInputStateCreateInfo){
            .sType = VK_STRUCTURE_TYPE_PIPELINE_VERTEX_INPUT_STATE_CREATE_INFO},
        .pInputAssemblyState = &(VkPipelineInputAssemblyStateCreateInfo){
            .sType = VK_STRUCTURE_TYPE_PIPELINE_INPUT_ASSEMBLY_STATE_CREATE_INFO,
            .topology = VK_PRIMITIVE_TOPOLOGY_TRIANGLE_LIST},
        .pViewportState = &(VkPipelineViewportStateCreateInfo){
            .sType = VK_STRUCTURE_TYPE_PIPELINE_VIEWPORT_STATE_CREATE_INFO,
            .viewportCount = 1,
            .pViewports = &(VkViewport){.width = 1, .height = 1, .maxDepth = 1},
            .scissorCount = 1,
            .pScissors = &PIXEL},
        .pRasterizationState = &(VkPipelineRasterizationStateCreateInfo){
            .sType = VK_STRUCTURE_TYPE_PIPELINE_RASTERIZATION_STATE_CREATE_INFO, .lineWidth = 1},
        .pMultisampleState = &(VkPipelineMultisampleStateCreateInfo){
            .sType = VK_STRUCTURE_TYPE_PIPELINE_MULTISAMPLE_STATE_CREATE_INFO,
            .rasterizationSamples = VK_SAMPLE_COUNT_1_BIT},
        .pColorBlendState = &(VkPipelineColorBlendStateCreateInfo){
            .sType = VK_STRUCTURE_TYPE_PIPELINE_COLOR_BLEND_STATE_CREATE_INFO,
            .attachmentCount = 1,
            .pAttachments = &(VkPipelineColorBlendAttachmentState){.colorWriteMask = 0xf}},
        .layout = game.layout,
        .renderPass = pass};
    VkpPipeline *pipeline;
    OK(vkp_prewarm_graphics(vkp, &info, "solid", VKP_NEED_LATER));
    OK(vkp_submit_graphics(vkp, &info, "solid", VKP_NEED_TITLE, &pipeline));
    for (int i = 0; i < 2; i++) {
        OK(vkp_forget(vkp, VK_OBJECT_TYPE_SHADER_MODULE, (uint64_t)stages[i].module));
        vkDestroyShaderModule(game.device, stages[i].module, NULL);
    }
    return pipeline;
}

static uint32_t draw_pixel(VkRenderPass pass, VkPipeline pipeline) {
    VkImageCreateInfo image_info = {
        .sType = VK_STRUCTURE_TYPE_IMAGE_CREATE_INFO, .imageType = VK_IMAGE_TYPE_2D,
        .format = FORMAT, .extent = {1, 1, 1}, .mipLevels = 1, .arrayLayers = 1,
        .samples = VK_SAMPLE_COUNT_1_BIT,
        .usage = VK_IMAGE_USAGE_COLOR_ATTACHMENT_BIT | VK_IMAGE_USAGE_TRANSFER_SRC_BIT};
    VkImage image;
    VK(vkCreateImage(game.device, &image_info, NULL, &image));
    VkMemoryRequirements needs;
    vkGetImageMemoryRequirements(game.device, image, &needs);
    VkDeviceMemory memory = allocate(&game, needs, 0);
    VK(vkBindImageMemory(game.device, image, memory, 0));
    VkImageViewCreateInfo view_info = {
        .sType = VK_STRUCTURE_TYPE_IMAGE_VIEW_CREATE_INFO, .image = image,
        .viewType = VK_IMAGE_VIEW_TYPE_2D, .format = FORMAT,
        .subresourceRange = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 1, 0, 1}};
    VkImageView view;
    VK(vkCreateImageView(game.device, &view_info, NULL, &view));
    VkFramebufferCreateInfo target_info = {
        .sType = VK_STRUCTURE_TYPE_FRAMEBUFFER_CREATE_INFO, .renderPass = pass,
        .attachmentCount = 1, .pAttachments = &view, .width = 1, .height = 1, .layers = 1};
    VkRenderPassBeginInfo begin = {
        .sType = VK_STRUCTURE_TYPE_RENDER_PASS_BEGIN_INFO, .renderPass = pass, .renderArea = PIXEL};
    VK(vkCreateFramebuffer(game.device, &target_info, NULL, &begin.framebuffer));

    begin_commands(&game);
    vkCmdBeginRenderPass(game.commands, &begin, VK_SUBPASS_CONTENTS_INLINE);
    vkCmdBindPipeline(game.commands, VK_PIPELINE_BIND_POINT_GRAPHICS, pipeline);
    vkCmdDraw(game.commands, 3, 1, 0, 0);
    vkCmdEndRenderPass(game.commands);
    VkBufferImageCopy copy = {.imageSubresource = {VK_IMAGE_ASPECT_COLOR_BIT, 0, 0, 1},
                              .imageExtent = {1, 1, 1}};
    vkCmdCopyImageToBuffer(game.commands, image, VK_IMAGE_LAYOUT_GENERAL, game.buffer, 1, &copy);
    run_commands(&game);

    vkDestroyFramebuffer(game.device, begin.framebuffer, NULL);
    vkDestroyImageView(game.device, view, NULL);
    vkDestroyImage(game.device, image, NULL);
    vkFreeMemory(game.device, memory, NULL);
    return game.numbers[0];
}

void check_drawing(VkpPrecompiler *vkp) {
    const uint32_t color = 0xff336699;
    VkRenderPass pass = create_pass(vkp);
    VkpPipeline *solid = submit_solid(vkp, pass, color);
    OK(vkp_wait_for_handoff(vkp, UINT64_MAX));
    VkPipeline pipeline = vkp_pipeline_try_get(solid);
    CHECK(pipeline && draw_pixel(pass, pipeline) == color);
    vkp_pipeline_release(solid);
    vkDestroyRenderPass(game.device, pass, NULL);
}
