/// The ids of the specialisation constants that follow a launch's own, for C and for GLSL.
#ifndef TENON_VULKAN_SHADERS_SPECIALISATION_H
#define TENON_VULKAN_SHADERS_SPECIALISATION_H

#define ID_LOCAL_X 64
#define ID_LOCAL_Y 65
#define ID_LOCAL_Z 66
#define ID_COOPERATIVE 67
/// The device may turn a subnormal f16 into 0 when it widens it.
#define ID_FLUSHES_F16 68
#define ID_COUNT 69

#endif
