# A short front end to Meson. BUILD names the build directory; MESON_FLAGS configures a new one.
BUILD ?= build
MESON_FLAGS ?=

.PHONY: all clean

all: $(BUILD)/build.ninja
	ninja -C $(BUILD)

$(BUILD)/build.ninja:
	meson setup $(BUILD) $(MESON_FLAGS)

clean:
	rm -rf $(BUILD)
