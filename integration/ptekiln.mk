# Model libraries for GNU Make:
#
#   PTEKILN_MODELS = kws
#   kws_FLAGS = model=kws.py target=ethos-u55-128
#   include $(shell ptekiln --make-fragment)
#
# For each name this gives $(NAME_LIBRARY) and $(NAME_HEADER), in $(PTEKILN_DIR), made with your CC and CFLAGS.

PTEKILN ?= ptekiln
PTEKILN_DIR ?= build/ptekiln

ptekiln_goal := $(.DEFAULT_GOAL)
ptekiln_quote = '$(subst ','\'',$(1))'
ptekiln_command = $(PTEKILN) build_dir=$(PTEKILN_DIR)/build cc=$(call ptekiln_quote,$(CC)) \
  cflags=$(call ptekiln_quote,$(CFLAGS) $(CPPFLAGS) $(TARGET_ARCH)) $($(1)_FLAGS) \
  library=$(1) output=$(PTEKILN_DIR) depfile=$(PTEKILN_DIR)/$(1).d

# The stamp stands for the call, so that a header which comes out the same keeps its date.
define ptekiln_model
$(1)_LIBRARY := $(PTEKILN_DIR)/lib$(1).a
$(1)_HEADER := $(PTEKILN_DIR)/$(1).h
$$($(1)_LIBRARY) $$($(1)_HEADER): $(PTEKILN_DIR)/$(1).stamp ;
$(PTEKILN_DIR)/$(1).stamp: $(PTEKILN_DIR)/$(1).command \
  $$(if $$(and $$(wildcard $$($(1)_LIBRARY)),$$(wildcard $$($(1)_HEADER))),,ptekiln_always)
	$$(call ptekiln_command,$(1))
$(PTEKILN_DIR)/$(1).command: ptekiln_always
	@mkdir -p $$(@D)
	@command=$$(call ptekiln_quote,$$(call ptekiln_command,$(1))); \
	  [ "$$$$(cat $$@ 2>/dev/null)" = "$$$$command" ] || printf '%s\n' "$$$$command" >$$@
-include $(PTEKILN_DIR)/$(1).d
endef

$(foreach name,$(PTEKILN_MODELS),$(eval $(call ptekiln_model,$(name))))

.PHONY: ptekiln_always
.DEFAULT_GOAL := $(ptekiln_goal)
