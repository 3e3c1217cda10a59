# A program of its own, because it is in C++ and ends in std::terminate.
$(BUILD)/tests/thrower: tests/context/programs/thrower.cpp $(SHARED)
	@mkdir -p $(@D)
	$(CXX) -std=c++11 -Iinclude -Wall -Wextra $(ALL_LDFLAGS) $< $(LINK_BTLOFI) -o $@

tests: $(BUILD)/tests/thrower
