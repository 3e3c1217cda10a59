# It makes up addresses, so it needs their layout.
$(BUILD)/obj/bench/scale.o: PUBLIC_FLAGS += -Isrc
